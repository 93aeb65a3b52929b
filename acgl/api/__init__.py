"""The workflows behind the commands: the one place where pipeline and trainer meet."""
