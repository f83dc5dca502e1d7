"""What `sam build` makes."""

import re
import subprocess

ELF_AARCH64 = 183
LAMBDA_UNZIPPED_BYTES = 250 * 2**20
LAMBDA_GLIBC = (2, 34)
IMPORT_EVERYTHING = """
import importlib, pkgutil, sys
sys.path.insert(0, sys.argv[1])
import agentkeep
for module in pkgutil.walk_packages(agentkeep.__path__, "agentkeep."):
    print(importlib.import_module(module.name).__name__)
"""


def test_the_template_is_valid(sam):
    sam("validate")


def test_the_layer_has_only_arm64_binaries_that_lambda_can_load(build):
    binaries = {path: path.read_bytes() for path in (build / "CoreLayer").rglob("*.so*") if path.is_file()}
    packages = {path.relative_to(build / "CoreLayer/python").parts[0] for path in binaries}
    assert {"apsw", "cryptography", "dulwich", "pydantic_core", "pyfastcdc", "pygit2", "zstandard"} <= packages
    for path, content in binaries.items():
        assert (content[:4], int.from_bytes(content[18:20], "little")) == (b"\x7fELF", ELF_AARCH64), path
        assert all((2, int(minor)) <= LAMBDA_GLIBC for minor in re.findall(rb"GLIBC_2\.(\d+)", content)), path


def test_every_module_has_bytecode_that_needs_no_timestamp(build):
    sources = list((build / "CoreLayer").rglob("*.py"))
    assert len(sources) > 500
    for source in sources:
        bytecode = (source.parent / "__pycache__" / f"{source.stem}.cpython-313.pyc").read_bytes()
        assert bytecode[4:8] == b"\x01\0\0\0", source


def test_the_build_takes_under_half_of_lambdas_limit(build):
    assert sum(path.stat().st_size for path in build.rglob("*") if path.is_file()) < LAMBDA_UNZIPPED_BYTES / 2


def test_the_layer_alone_can_import_each_of_its_modules(sam, native_build):
    command = [sam.python, "-I", "-S", "-B", "-c", IMPORT_EVERYTHING, native_build / "CoreLayer/python"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "agentkeep.api.handler" in done.stdout.split()
    assert "agentkeep.cli" not in done.stdout.split()
