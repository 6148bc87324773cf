"""How edges and logons get in: the batch, file readers and log formats."""
