"""Timed captions of long video: choosing them among sliding windows' candidates, and scoring them."""
