"""What was read: the files, their generations and their bytes. Nothing here can be made again from anything else."""
