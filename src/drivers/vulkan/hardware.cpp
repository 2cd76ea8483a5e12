#include "drivers/vulkan/hardware.hpp"

#include <algorithm>
#include <span>

#include "base/format.hpp"
#include "drivers/common/dispatch.hpp"

namespace plait::drivers::vulkan {
namespace {

/// The structures of properties that matter here. Those of a missing extension stay zero.
struct Properties {
  Properties(const InstanceApi& api, VkPhysicalDevice device, const Extensions& offered) {
    const auto link = [&](auto& structure, VkStructureType type, const char* extension = nullptr) {
      if (extension != nullptr && !offered.contains(extension)) return;
      structure.sType = type;
      structure.pNext = core.pNext;
      core.pNext = &structure;
    };
    core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2;
    link(version_1_1, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
    link(version_1_2, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);
    link(subgroups, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES,
         VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
    link(pushing, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PUSH_DESCRIPTOR_PROPERTIES_KHR,
         VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME);
    link(nvidia_cores, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV,
         VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME);
    link(amd_cores, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD,
         VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME);
    api.GetPhysicalDeviceProperties2(device, &core);
  }

  VkPhysicalDeviceProperties2 core{};
  VkPhysicalDeviceVulkan11Properties version_1_1{};
  VkPhysicalDeviceVulkan12Properties version_1_2{};
  VkPhysicalDeviceSubgroupSizeControlProperties subgroups{};
  VkPhysicalDevicePushDescriptorPropertiesKHR pushing{};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia_cores{};
  VkPhysicalDeviceShaderCoreProperties2AMD amd_cores{};
};

/// Kernels are written for one width, so subgroups count only where it is certain. Left alone, some
/// drivers choose a narrower one for each pipeline.
int subgroup_size(const Properties& device, const Enabled& enabled) {
  constexpr VkSubgroupFeatureFlags needed =
      VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT |
      VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  const auto& offered = device.version_1_1;
  const bool is_fixed = device.subgroups.minSubgroupSize == offered.subgroupSize &&
                        device.subgroups.maxSubgroupSize == offered.subgroupSize;
  const bool usable = (offered.subgroupSupportedOperations & needed) == needed &&
                      (offered.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                      (is_fixed || enabled.full_subgroups) &&
                      (enabled.wide_subgroup_types || !enabled.int64);
  return usable ? static_cast<int>(offered.subgroupSize) : 1;
}

std::vector<hal::MatrixProduct> matrix_products(const InstanceApi& api, VkPhysicalDevice device,
                                                const Enabled& enabled) {
  std::vector<hal::MatrixProduct> products;
  const auto list = api.GetPhysicalDeviceCooperativeMatrixPropertiesKHR;
  if (list == nullptr) return products;
  for (const khr::MatrixProperties& each : listed(khr::MatrixProperties{}, list, device)) {
    const bool is_half = each.left == khr::float16_component && enabled.float16;
    const bool is_brain =
        each.left == khr::bfloat16_component && enabled.bfloat16 && enabled.bfloat16_matrices;
    if ((!is_half && !is_brain) || each.right != each.left || each.scope != khr::subgroup_scope ||
        each.accumulator != khr::float32_component || each.result != khr::float32_component ||
        each.saturates != VK_FALSE) {
      continue;
    }
    products.push_back({is_half ? float16 : bfloat16, static_cast<int>(each.rows),
                        static_cast<int>(each.columns), static_cast<int>(each.depth)});
  }
  return products;
}

Features features_of(const Properties& device, const Extensions& offered, const Enabled& enabled) {
  const VkPhysicalDeviceType type = device.core.properties.deviceType;
  const bool is_integrated = type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  return {.float16 = enabled.float16,
          .bfloat16 = offered.contains("VK_KHR_shader_bfloat16"),
          .float8 = offered.contains("VK_EXT_shader_float8"),
          .matrix_units = offered.contains("VK_KHR_cooperative_matrix"),
          .mesh_shaders = offered.contains("VK_EXT_mesh_shader"),
          .ray_tracing = offered.contains("VK_KHR_ray_tracing_pipeline") ||
                         offered.contains("VK_KHR_ray_query"),
          .unified_memory = is_integrated || type == VK_PHYSICAL_DEVICE_TYPE_CPU,
          .low_power = is_integrated,
          .headless = !offered.contains("VK_KHR_swapchain")};
}

hal::Caps caps_of(const Properties& device, const VkPhysicalDeviceMemoryProperties& memory,
                  const Enabled& enabled) {
  constexpr std::uint32_t most_buffers = 256;  // Some drivers allow millions.
  const VkPhysicalDeviceProperties& core = device.core.properties;
  const VkPhysicalDeviceLimits& limits = core.limits;
  hal::Caps caps;
  caps.name = core.deviceName;
  caps.driver = text("Vulkan {}.{}, {} {}", VK_API_VERSION_MAJOR(core.apiVersion),
                     VK_API_VERSION_MINOR(core.apiVersion), device.version_1_2.driverName,
                     device.version_1_2.driverInfo);
  if (core.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) caps.kind = DeviceKind::software;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) continue;
    caps.memory_bytes = std::max<std::size_t>(caps.memory_bytes, heap.size);
  }
  caps.max_buffer_bytes = usable_binding_bytes(limits.maxStorageBufferRange);
  caps.max_buffers = static_cast<int>(std::min(
      {most_buffers, limits.maxPerStageDescriptorStorageBuffers, limits.maxPerStageResources - 1}));
  caps.max_group_threads = static_cast<int>(
      std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]));
  for (int axis = 0; axis < 3; ++axis) {
    caps.max_groups.at(axis) =
        std::min<std::int64_t>(limits.maxComputeWorkGroupCount[axis], INT32_MAX);
  }
  caps.shared_bytes = limits.maxComputeSharedMemorySize;
  caps.tile_bytes = 512;
  caps.exact_exp2 = has_exact_exp2(device.core.properties.vendorID);
  caps.subgroup_size = subgroup_size(device, enabled);
  caps.float64 = enabled.float64 && enabled.int64;  // Its math library works on the bits.
  return caps;
}

codegen::SpirvOptions spirv_options(const Properties& device, const Enabled& enabled,
                                    const hal::Caps& caps) {
  const VkPhysicalDeviceVulkan12Properties& floats = device.version_1_2;
  const bool rounds_half = floats.shaderRoundingModeRTEFloat16 != 0;
  const bool keeps_half_specials = floats.shaderSignedZeroInfNanPreserveFloat16 != 0;
  // Where all widths must agree, keeping subnormal halves would have to hold for `float32` too.
  const bool keeps_half_subnormals =
      floats.shaderDenormPreserveFloat16 != 0 &&
      floats.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  return {.narrow_storage = enabled.storage8 && enabled.storage16 && enabled.int8 && enabled.int16,
          .float16 = enabled.float16 && rounds_half && keeps_half_specials,
          .float64 = caps.float64,
          .int64 = enabled.int64,
          .buffer_int64_atomics = enabled.buffer_int64_atomics,
          .shared_int64_atomics = enabled.shared_int64_atomics,
          .buffer_float_add = enabled.buffer_float_add,
          .shared_float_add = enabled.shared_float_add,
          .exact_exp2 = caps.exact_exp2,
          .exact_division = caps.kind == DeviceKind::software,
          .subgroup_size = caps.subgroup_size,
          .full_subgroups = enabled.full_subgroups && caps.subgroup_size > 1,
          .keeps_special_values = {keeps_half_specials,
                                   floats.shaderSignedZeroInfNanPreserveFloat32 != 0,
                                   floats.shaderSignedZeroInfNanPreserveFloat64 != 0},
          .rounds_to_even = {rounds_half, floats.shaderRoundingModeRTEFloat32 != 0,
                             floats.shaderRoundingModeRTEFloat64 != 0},
          .keeps_float16_subnormals = keeps_half_subnormals,
          .push_constant_bytes = device.core.properties.limits.maxPushConstantsSize,
          .shared_bytes = caps.shared_bytes};
}

}  // namespace

void require_version(const InstanceApi& api, VkPhysicalDevice device) {
  VkPhysicalDeviceProperties properties{};
  api.GetPhysicalDeviceProperties(device, &properties);
  if (properties.apiVersion >= VK_API_VERSION_1_2) return;
  fail<BackendUnavailable>("{} offers Vulkan {}.{}, and Plait needs 1.2", properties.deviceName,
                           VK_API_VERSION_MAJOR(properties.apiVersion),
                           VK_API_VERSION_MINOR(properties.apiVersion));
}

Hardware::Hardware(const InstanceApi& api, VkPhysicalDevice device, const Enabled& features)
    : enabled(features),
      queue_families(
          listed(VkQueueFamilyProperties{}, api.GetPhysicalDeviceQueueFamilyProperties, device)) {
  require_version(api, device);
  if (!enabled.timeline_semaphores) {
    fail<BackendUnavailable>("Plait needs the Vulkan feature timelineSemaphore, which is off");
  }
  const Extensions offered = offered_extensions(api, device);
  const Properties all(api, device, offered);
  properties = all.core.properties;
  api.GetPhysicalDeviceMemoryProperties(device, &memory);
  max_allocation_bytes = all.version_1_1.maxMemoryAllocationSize;
  if (enabled.push_descriptors) max_push_descriptors = all.pushing.maxPushDescriptors;

  caps = caps_of(all, memory, enabled);
  caps.features = features_of(all, offered, enabled);
  const std::uint32_t cores =
      std::max(all.nvidia_cores.shaderSMCount, all.amd_cores.activeComputeUnitCount);
  caps.compute_units = cores > 0 ? static_cast<int>(cores) : likely_compute_units(caps);
  spirv = spirv_options(all, enabled, caps);
  pins_subgroup_size =
      enabled.subgroup_size_control && caps.subgroup_size > 1 &&
      (all.subgroups.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  if (pins_subgroup_size) {
    const auto most = std::int64_t{all.subgroups.maxComputeWorkgroupSubgroups} * caps.subgroup_size;
    caps.max_group_threads = static_cast<int>(std::min<std::int64_t>(caps.max_group_threads, most));
  }
  if (enabled.matrices && enabled.memory_model && spirv.full_subgroups && spirv.narrow_storage) {
    caps.matrix_products = matrix_products(api, device, enabled);
  }
}

}  // namespace plait::drivers::vulkan
