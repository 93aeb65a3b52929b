"""What any command needs from the machine: a console, a compiler, processes and folders."""
