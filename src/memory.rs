//! How much memory the process can expect to get.

use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// The least of what the machine has available, the cgroup's limit and half of `ulimit -v`.
pub(crate) fn available() -> Option<u64> {
    let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(ram).ok()?;
    // A cgroup's free memory leaves out page cache that it could reclaim, so its total is the better guide.
    let cgroup = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    // Each thread's arena, and each list that has doubled, takes addresses that it does not fill.
    let addresses = getrlimit(Resource::As).current.map_or(u64::MAX, |bytes| bytes / 2);
    Some(system.available_memory().min(cgroup).min(addresses)).filter(|bytes| *bytes > 0)
}
