"""The limit on open files, which counts connections too.

Most systems start a process with a limit of 1,024, or 256 on macOS, and let it ask for more. Go's
runtime asks by itself, so upstream's programs never meet the low limit. Python's does not.
"""

import resource
import sys

# A hard limit can be "unlimited", which no soft limit may be. These are the kernels' own ceilings.
_CEILING = 2**20 if sys.platform == "linux" else 10_240


def raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _CEILING if hard == resource.RLIM_INFINITY else min(hard, _CEILING)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
