"""The subcommands of `gaitjax`."""
