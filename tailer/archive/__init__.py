"""What was read: the files, their versions and their bytes. Nothing here can be made again from anything else."""
