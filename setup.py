"""What pyproject.toml cannot say: the pip package also carries the text of msg/, to write bags."""

from setuptools import find_packages, setup

MESSAGE_TEXT = "dsnet_tracker.messages.msg"

setup(
    packages=[*find_packages(include=["dsnet_tracker*"]), "dsnet_tracker.weights", MESSAGE_TEXT],
    package_dir={MESSAGE_TEXT: "msg"},
)
