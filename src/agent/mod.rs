//! Scans on a schedule, and serves the last result over HTTP. It knows nothing of how rules decide.
