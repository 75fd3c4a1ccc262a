//! Undoes compression and UTF-16, by what a stream starts with rather than by its name.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};

use crate::text::decode;

pub(super) type Text = Box<dyn Read + Send>;

/// Whether the bytes of a stream that starts like this are its text.
pub(super) fn is_plain(start: &[u8]) -> bool {
    !matches!(start, [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

pub(super) fn text(mut stream: impl Read + Send + 'static) -> io::Result<Text> {
    let mut start = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut start)?;
    let (plain, first) = (is_plain(&start), start.first().copied());
    let whole = Cursor::new(start).chain(stream);
    Ok(match first {
        _ if plain => Box::new(whole),
        Some(0x1f) => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        Some(0x28) => Box::new(zstd::Decoder::new(whole)?),
        _ => Box::new(decode(whole, None)),
    })
}

/// A pipe's text, read on a thread of its own. While nothing has come, reading gives `WouldBlock`.
pub(super) struct Unblocked {
    pieces: Receiver<io::Result<Vec<u8>>>,
    piece: Cursor<Vec<u8>>,
}

impl Unblocked {
    pub fn new(open: impl FnOnce() -> io::Result<Text> + Send + 'static) -> Self {
        let (sender, pieces) = sync_channel(64);
        std::thread::spawn(move || {
            let pump = |mut text: Text| loop {
                let mut piece = vec![0; 64 << 10];
                let length = text.read(&mut piece)?;
                piece.truncate(length);
                if length == 0 || sender.send(Ok(piece)).is_err() {
                    return Ok(());
                }
            };
            if let Err(error) = open().and_then(pump) {
                // Nobody may be left to hear of it.
                let _ = sender.send(Err(error));
            }
        });
        Self { pieces, piece: Cursor::default() }
    }
}

impl Read for Unblocked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            self.piece = match self.pieces.try_recv() {
                Ok(piece) => Cursor::new(piece?),
                Err(TryRecvError::Empty) => return Err(io::ErrorKind::WouldBlock.into()),
                Err(TryRecvError::Disconnected) => return Ok(0),
            };
        }
        self.piece.read(buffer)
    }
}
