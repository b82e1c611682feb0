"""What a reward cannot see in a trajectory."""
