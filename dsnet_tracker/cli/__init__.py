"""The dsnet-tracker command, one file a subcommand."""
