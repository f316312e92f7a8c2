"""Runs in the target's interpreter, 2.7 included so that it can be named: identify.py RESULT_FILE"""

import json
import os
import platform
import sys
import sysconfig

stdlib = sysconfig.get_path("stdlib")
implementation = getattr(sys, "implementation", None)
identity = {
    "executable": sys.executable,
    "release": list(sys.version_info[:3]),
    "prefix": sys.prefix,
    "real_prefix": os.path.realpath(sys.prefix),
    "abi": getattr(sys, "abiflags", ""),
    "venv": hasattr(sys, "real_prefix") or getattr(sys, "base_prefix", sys.prefix) != sys.prefix,
    "externally_managed": os.path.isfile(os.path.join(stdlib, "EXTERNALLY-MANAGED")),
    "ensurepip": os.path.isfile(os.path.join(stdlib, "ensurepip", "__main__.py")),
    # The variables of PEP 508, for requirements such as `tomli; python_version < "3.11"`.
    "markers": {
        "implementation_name": implementation.name if implementation else "",
        "implementation_version": ".".join(map(str, implementation.version[:3])) if implementation else "0",
        "os_name": os.name,
        "platform_machine": platform.machine(),
        "platform_python_implementation": platform.python_implementation(),
        "platform_release": platform.release(),
        "platform_system": platform.system(),
        "platform_version": platform.version(),
        "python_full_version": platform.python_version().rstrip("+"),
        "python_version": ".".join(platform.python_version_tuple()[:2]),
        "sys_platform": sys.platform,
    },
}
with open(sys.argv[1], "w") as result:
    json.dump(identity, result)
