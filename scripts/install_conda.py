"""Installs packages of conda-forge into a folder, with no conda on the machine."""

import argparse
import asyncio
import os

import rattler

# What packages for another platform may ask of it.
SYSTEMS = {"__glibc": "2.31", "__osx": "13.3", "__win": "10"}


async def install(prefix: str, specs: list[str], platform: rattler.Subdir | None) -> None:
    if platform is None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    else:
        build = rattler.BuildString("0")
        systems = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), build
            )
            for name, version in SYSTEMS.items()
        ]
        records = await rattler.solve(
            ["conda-forge"], specs, platforms=[platform, "noarch"], virtual_packages=systems
        )
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=os.path.abspath)  # It is written into the packages.
    parser.add_argument("specs", nargs="+")
    parser.add_argument(
        "--platform", type=rattler.Subdir, help="such as osx-arm64; by default this machine's"
    )
    arguments = parser.parse_args()
    asyncio.run(install(arguments.prefix, arguments.specs, arguments.platform))
    # A thread of rattler's may still call into Python, which aborts an interpreter that is exiting.
    os._exit(0)
