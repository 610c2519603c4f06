"""What pip and colcon install works away from the checkout."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

import dsnet_tracker

ROOT = Path(__file__).parents[1]
USAGE_SCRIPT = """
import sys, dsnet_tracker, numpy as np
from dsnet_tracker.messages.conversion import get_message_typestore
assert dsnet_tracker.__file__.startswith(sys.argv[1]), dsnet_tracker.__file__
assert "dsnet_tracker/msg/TargetArray" in get_message_typestore().types
dsnet_tracker.create_tracker().init(np.zeros((64, 64, 3), np.uint8), (8, 8, 20, 20))
assert "rclpy" not in sys.modules
"""
# ament_cmake_python 2.8.7 installs the generated Python package from within ament_package().
LYRICAL_AMENT = """
foreach(name find_package rosidl_generate_interfaces ament_export_dependencies)
  function(${name})
  endfunction()
endforeach()
macro(ament_get_python_install_dir variable)
  set(${variable} python)
endmacro()
macro(ament_package)
  install(FILES __init__.py DESTINATION python/${PROJECT_NAME})
endmacro()
"""


def test_wheel_tracks_and_includes_messages_without_ros(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in "dsnet_tracker", "msg":
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "setup.py":
        shutil.copy(ROOT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('.')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    zipfile.ZipFile(next(source.glob("*.whl"))).extractall(site)

    def list_files(directory):
        return {path.relative_to(directory) for path in directory.rglob("*.*")}

    assert list_files(source / "dsnet_tracker") <= list_files(site / "dsnet_tracker")
    home = tmp_path / "home"
    home.mkdir()
    subprocess.run(
        [sys.executable, "-c", USAGE_SCRIPT, site], cwd=site, env={"HOME": home}, check=True
    )
    written = {path.parent.relative_to(home) for path in home.rglob("*") if path.is_file()}
    assert written == {Path(".cache/dsnet_tracker/graphs")}, "such as a telemetry identifier"


def test_colcon_installs_library_messages_and_programs(tmp_path):
    messages = pytest.importorskip("dsnet_tracker.msg", reason="needs the build: use scripts/test")
    package = Path(messages.__file__).parents[1]
    assert "create_tracker" in (package / "__init__.py").read_text("utf-8")
    assert (package / "messages/msg/Target.msg").exists() and list(
        package.glob("weights/*.safetensors")
    )
    prefix = next(parent for parent in package.parents if (parent / "share/dsnet_tracker").is_dir())
    assert all(
        (prefix / "share/dsnet_tracker" / p.relative_to(ROOT)).exists()
        for p in ROOT.glob("launch/*")
    )
    command = [prefix / "lib/dsnet_tracker/dsnet-tracker", "--version"]
    assert (
        subprocess.check_output(command, cwd=tmp_path, text=True).strip()
        == dsnet_tracker.__version__
    )


def test_ros_package_version_matches_library():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == dsnet_tracker.__version__


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_init_module_survives_lyrical_install_order(tmp_path):
    (tmp_path / "__init__.py").touch()
    (tmp_path / "ament.cmake").write_text(LYRICAL_AMENT)
    source = (ROOT / "CMakeLists.txt").read_text("utf-8")
    project = source.replace("project(dsnet_tracker)", "project(dsnet_tracker NONE)")
    (tmp_path / "CMakeLists.txt").write_text(project)
    for name in "config", "dsnet_tracker", "launch", "msg", "scripts":
        shutil.copytree(ROOT / name, tmp_path / name)
    configure = ["-S", ".", "-B", "build", "-DCMAKE_PROJECT_INCLUDE=ament.cmake"]
    for arguments in configure, ["--install", "build", "--prefix", "install"]:
        subprocess.run(["cmake", *arguments], cwd=tmp_path, check=True, capture_output=True)
    assert "create_tracker" in (tmp_path / "install/python/dsnet_tracker/__init__.py").read_text()
