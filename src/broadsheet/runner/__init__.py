"""The one runner behind `read`, `order`, `show` and `export`: it plans a run, and schedules its pages and issues."""
