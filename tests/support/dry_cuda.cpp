#include "support/dry_cuda.hpp"

#include "drivers/cuda/nvrtc.hpp"
#include "support/dry_device.hpp"

namespace plait::test {

Device open_dry_cuda(int architecture,
                     std::function<void(const ir::Kernel&, const std::string&)> compiled) {
  namespace nvrtc = drivers::cuda::nvrtc;
  hal::Caps caps;
  caps.name = "dry CUDA";
  caps.memory_bytes = caps.max_buffer_bytes = std::size_t{80} << 30;
  caps.max_buffers = 256;
  caps.max_group_threads = 1024;
  caps.max_groups[0] = (std::int64_t{1} << 31) - 1;
  caps.shared_bytes = architecture >= 90 ? 232448 : 101376;
  caps.subgroup_size = 32;
  caps.compute_units = 132;
  caps.tile_bytes = 512;
  caps.float64 = caps.has_addresses = true;
  caps.cuda_architecture = nvrtc::nearest_architecture(architecture);
  const auto compile = [target = caps.cuda_architecture, compiled = std::move(compiled)](
                           const ir::Kernel& kernel, hal::Device::BinaryCache& cache) {
    const nvrtc::Job job = nvrtc::make_job(kernel, target, nvrtc::Output::cubin);
    compiled(kernel, cache.get(job.cache_key(), [&] { return job.run(); }));
  };
  return open_dry_device(std::move(caps), compile);
}

}  // namespace plait::test
