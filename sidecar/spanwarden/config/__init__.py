"""The configuration: one module per section, joined in `root` and read by `load`."""

from spanwarden.config.errors import ConfigError
from spanwarden.config.load import load_config
from spanwarden.config.root import Config

__all__ = ["Config", "ConfigError", "load_config"]
