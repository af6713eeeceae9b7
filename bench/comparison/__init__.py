"""What `compare` works out: from data alone, the config that gives both families a fair fight."""
