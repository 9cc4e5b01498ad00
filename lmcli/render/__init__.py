"""Reports as text: tables for people, JSON and CSV for programs."""
