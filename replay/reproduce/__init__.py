"""Replaying a trajectory, judging the replay, and keeping the wreckage."""
