"""The notebooks as a course, and its timed lab."""

from expkit.course.timed import TimedLab, timed_lab

__all__ = ["TimedLab", "timed_lab"]


def __dir__() -> list[str]:
    return list(__all__)
