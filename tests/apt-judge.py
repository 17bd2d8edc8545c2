"""Says what apt installs on an empty system, for each line of package names on stdin.

APT_CONFIG names its state. Each answer is a line of NAME=VERSION, which is empty if apt gives up.
These are the calls that `apt-get install` makes, without its second of start-up for each question.
"""

from __future__ import annotations

import os
import sys

import apt_pkg


def install(cache: apt_pkg.Cache, state: apt_pkg.DepCache, names: list[str]) -> list[str]:
    resolver = apt_pkg.ProblemResolver(state)
    packages = sorted((cache[name] for name in names), key=lambda package: package.id)
    with apt_pkg.ActionGroup(state):
        for package in packages:
            resolver.clear(package)
            resolver.protect(package)
            state.mark_install(package, False)
        for package in packages:
            state.mark_install(package, True)
        try:
            if state.broken_count:
                resolver.resolve(True)
        except apt_pkg.Error:
            return []
    if state.broken_count:
        return []

    found = {package.id: package for package in packages}
    for package in packages:
        fields = state.get_candidate_ver(package).depends_list
        for group in fields.get("PreDepends", []) + fields.get("Depends", []):
            for version in (it for need in group for it in need.all_targets()):
                needed = version.parent_pkg
                if needed.id not in found and state.marked_install(needed):
                    found[needed.id] = needed
                    packages.append(needed)
    return [f"{it.name}={state.get_candidate_ver(it).ver_str}" for it in packages]


def main() -> None:
    apt_pkg.init()
    cache = apt_pkg.Cache(None)
    state = apt_pkg.DepCache(cache)
    for line in sys.stdin.read().splitlines():
        # A child leaves the state clean for the next question.
        if os.fork() == 0:
            print(*install(cache, state, line.split()), flush=True)
            os._exit(0)
        if os.wait()[1] != 0:
            sys.exit(f"no answer for {line}")


main()
