//! HTTP from the point of view of a task's host.
