//! What a topic's first records show of how it is written. That settles the bytes which could be read in two ways.

use enum_map::EnumMap;

use super::frame::{Frame, MessageType};
use super::streams::{Store, Window};
use super::{Sample, Side, as_text};

/// A long fits the shape of a framed number by chance one time in two, so this many do one time in 65,536.
const ENOUGH_FRAMED: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Habits {
    /// The last frame that was seen, without its payload.
    pub usual_frame: Option<Frame<'static>>,
    has_longs: bool,
    has_frames_of_other_sizes: bool,
    /// Different ones of 8 bytes that may be framed.
    ambiguous: Vec<[u8; 8]>,
}

impl Habits {
    pub fn of(sample: &Sample<'_>, store: Option<Store>) -> EnumMap<Side, Self> {
        let mut both = EnumMap::<_, Self>::default();
        sample(&mut |record| {
            let key = record.key.map(|key| Window::around_in(store, key).map_or(key, |(inner, _)| inner));
            let keys =
                key.map(|key| store.and_then(|store| store.combined_key(key)).map_or(vec![key], Vec::from));
            let values = record
                .value
                .map(|value| store.and_then(|store| store.contents(value)).unwrap_or(vec![value]));
            for (side, parts) in [(Side::Key, keys), (Side::Value, values)] {
                parts.into_iter().flatten().for_each(|bytes| both[side].add(side, bytes, record.headers));
            }
        });
        for habits in both.values_mut().filter(|habits| habits.has_longs && !habits.has_frames_of_other_sizes)
        {
            habits.usual_frame = None;
        }
        both
    }

    fn add(&mut self, side: Side, bytes: &[u8], headers: &[u8]) {
        let in_header = Frame::in_headers(side, bytes, headers);
        let long =
            <[u8; 8]>::try_from(bytes).ok().filter(|_| in_header.is_none() && as_text(bytes).is_none());
        let frame = in_header.or_else(|| Frame::in_prefix(bytes));
        match long {
            // A varint does not end in a byte with its top bit set.
            Some(long) if frame.is_none() || long[7] >= 0x80 => self.has_longs = true,
            Some(long) if self.ambiguous.len() < ENOUGH_FRAMED && !self.ambiguous.contains(&long) => {
                self.ambiguous.push(long)
            }
            Some(_) => {}
            None => self.has_frames_of_other_sizes |= frame.is_some(),
        }
        if let Some(Frame { id, message, is_in_header, .. }) = frame {
            let message = if let MessageType::BeforePayload = message {
                MessageType::Indexes(Vec::new())
            } else {
                message
            };
            self.usual_frame = Some(Frame { id, message, payload: Vec::new().into(), is_in_header });
        }
    }

    /// `None` where the topic has both, or shows too little.
    pub fn eight_bytes_are_framed(&self) -> Option<bool> {
        // Longs that count up from a round number also end in small bytes, but not after two with the top bit set.
        let is_number = |bytes: &[u8; 8]| matches!(bytes[5..], [0x80..=0xff, 0x80..=0xff, _] | [0, 0x08, _]);
        let all_are_numbers = self.ambiguous.len() >= ENOUGH_FRAMED && self.ambiguous.iter().all(is_number);
        let has_frames = self.has_frames_of_other_sizes || (all_are_numbers && !self.has_longs);
        (has_frames != self.has_longs).then_some(has_frames)
    }
}
