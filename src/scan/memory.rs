//! Turns a limit on the whole process into what a scan may hold.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::scan::ScanOptions;
use crate::{Error, ErrorKind, Result, text};

const SMALLEST_LIMIT: u64 = 64 << 20;
/// For a system that does not say what it has.
const FALLBACK_LIMIT: u64 = 1 << 30;
/// The program itself, its connections and its reports.
const FIXED_BYTES: u64 = 16 << 20;
/// Two responses, what they inflate to, and a table that grows before its size is checked.
const BYTES_A_THREAD: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("a memory limit of {} leaves no room for keys\nGive {} or more.", text::size(*.0), text::size(SMALLEST_LIMIT))]
struct TooSmall(u64);

/// Without a limit it takes half of what the machine or the cgroup has available.
pub(crate) fn scan_options(limit: Option<u64>) -> Result<ScanOptions> {
    let limit =
        limit.unwrap_or_else(|| available().map_or(FALLBACK_LIMIT, |bytes| (bytes / 2).max(SMALLEST_LIMIT)));
    if limit < SMALLEST_LIMIT {
        return Err(Error::new(ErrorKind::Input, TooSmall(limit)));
    }
    let options = ScanOptions::default();
    let threads = (options.threads as u64).min(limit / 4 / BYTES_A_THREAD);
    let key_memory = usize::try_from(limit - FIXED_BYTES - threads * BYTES_A_THREAD).unwrap_or(usize::MAX);
    Ok(ScanOptions { threads: threads as usize, key_memory, ..options })
}

fn available() -> Option<u64> {
    let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(ram).ok()?;
    // A cgroup's free memory leaves out page cache that it could reclaim, so its total is the better guide.
    let cgroup = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    Some(system.available_memory().min(cgroup)).filter(|bytes| *bytes > 0)
}
