//! Reuses the memory of large responses. A fresh buffer costs a page fault for every 4 KiB read into it.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;

/// The allocator recycles anything smaller well enough.
const SMALLEST: usize = 128 << 10;
const MOST_IDLE_BYTES: usize = 64 << 20;

/// A scan reuses a buffer far sooner. The agent goes on for months, and must not keep its busiest moment's.
const LONGEST_IDLE: Duration = Duration::from_millis(250);

/// Each with the time at which it came back, oldest first.
type Idle = Mutex<Vec<(Vec<u8>, Instant)>>;

#[derive(Default)]
pub(super) struct Buffers(Arc<Idle>);

impl Buffers {
    /// An empty buffer with room for `size` bytes.
    pub fn take(&self, size: usize) -> Vec<u8> {
        let reused = if size < SMALLEST { None } else { self.0.lock().pop().map(|(buffer, _)| buffer) };
        self.0.lock().retain(|(_, since)| since.elapsed() < LONGEST_IDLE);
        // Responses to one request size differ by a few header bytes, which must not cost a new buffer.
        reused
            .filter(|buffer| buffer.capacity() >= size)
            .unwrap_or_else(|| Vec::with_capacity(size + size / 8))
    }

    /// The buffer comes back when the last slice of the result is dropped.
    pub fn lend(&self, buffer: Vec<u8>) -> Bytes {
        if buffer.capacity() < SMALLEST {
            return buffer.into();
        }
        Bytes::from_owner(Loan { buffer, home: Arc::downgrade(&self.0) })
    }
}

struct Loan {
    buffer: Vec<u8>,
    home: Weak<Idle>,
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(home) = self.home.upgrade() else { return };
        let mut idle = home.lock();
        if idle.iter().map(|(buffer, _)| buffer.capacity()).sum::<usize>() + self.buffer.capacity()
            <= MOST_IDLE_BYTES
        {
            self.buffer.clear();
            idle.push((std::mem::take(&mut self.buffer), Instant::now()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_returns_only_after_its_last_slice() {
        let buffers = Buffers::default();
        let mut buffer = buffers.take(SMALLEST);
        buffer.extend_from_slice(b"records");
        let address = buffer.as_ptr();
        let slice = buffers.lend(buffer).slice(2..);
        assert!(buffers.0.lock().is_empty());
        drop(slice);
        let again = buffers.take(SMALLEST + 100);
        assert_eq!((again.as_ptr(), again.len()), (address, 0));
    }

    #[test]
    fn any_response_frees_the_buffers_that_have_lain_idle() {
        let buffers = Buffers::default();
        buffers.0.lock().push((Vec::with_capacity(SMALLEST), Instant::now() - LONGEST_IDLE));
        buffers.take(1);
        assert!(buffers.0.lock().is_empty());
    }
}
