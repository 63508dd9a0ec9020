"""The `penchant` command: parse, call, print."""
