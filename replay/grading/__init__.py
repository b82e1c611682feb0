"""Running a task's verifier so that its reward can be trusted."""

from replay.grading.grade import Grade, grade

__all__ = ["Grade", "grade"]
