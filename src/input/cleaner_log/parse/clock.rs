//! The time of a line. Kafka's layouts print local time with no zone.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};

use super::{head, pattern};
use crate::Millis;

/// The zone of the times that name none.
#[derive(Debug, Clone)]
pub(crate) struct Zone {
    zone: TimeZone,
    /// A zone that the user gave beats one that an envelope suggests.
    stated: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("not a known time zone; write a name such as UTC or Europe/Berlin, or an offset such as +02:00")]
pub(crate) struct UnknownZone;

impl Zone {
    /// This machine's zone, which is the broker's when the logs are read where they were written.
    pub fn local() -> Self {
        Self { zone: TimeZone::try_system().unwrap_or(TimeZone::UTC), stated: false }
    }

    pub fn parse(name: &str) -> Result<Self, UnknownZone> {
        let zone = DateTimeParser::new().parse_time_zone(name).map_err(|_| UnknownZone)?;
        Ok(Self { zone, stated: true })
    }

    pub fn name(&self) -> String {
        let offset = || self.zone.to_fixed_offset().map_or("local time".into(), |offset| offset.to_string());
        self.zone.iana_name().map_or_else(offset, str::to_owned)
    }
}

pub(super) struct Clock(Zone);

impl Clock {
    pub fn new(zone: &Zone) -> Self {
        Self(zone.clone())
    }

    /// The line's own time if it has one, else the envelope's.
    pub fn time(&self, text: &str, envelope: Option<Millis>) -> Option<Millis> {
        let Some(written) = written_time(text) else { return envelope };
        if let Some(absolute) = absolute(written) {
            return Some(absolute);
        }
        let local: DateTime = written.parse().ok()?;
        let time = match envelope.filter(|_| !self.0.stated).and_then(|at| offset_between(local, at)) {
            Some(offset) => offset.to_timestamp(local),
            None => self.0.zone.to_timestamp(local),
        };
        time.ok().map(Timestamp::as_millisecond)
    }

    /// Takes the zone from a line that also gives its time since the epoch.
    pub fn learn_zone(&mut self, text: &str, now: Millis) {
        let offset = written_time(text).and_then(|written| offset_between(written.parse().ok()?, now));
        if let Some(offset) = offset.filter(|_| !self.0.stated) {
            self.0.zone = TimeZone::fixed(offset);
        }
    }
}

/// A time that ends in `Z` or an offset.
pub(super) fn absolute(written: &str) -> Option<Millis> {
    let zoned = written.get(19..)?.contains(['Z', '+', '-']);
    zoned.then(|| written.parse().ok().map(Timestamp::as_millisecond))?
}

fn written_time(text: &str) -> Option<&str> {
    // Apache's layout needs no search.
    if let Some(apache) = text.get(..25).and_then(|start| start.strip_prefix("[2")?.strip_suffix(']'))
        && apache.ends_with(|c: char| c.is_ascii_digit())
    {
        return Some(&text[1..24]);
    }
    let time = pattern!(
        "[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-9]{2}",
        "(?:[.,][0-9]{1,9})?(?:Z|[+-][0-9]{2}:?[0-9]{2})?"
    );
    Some(time.find(head(text, 200))?.as_str())
}

/// The zone offset that makes a local time the given instant, give or take a minute of delay.
fn offset_between(local: DateTime, instant: Millis) -> Option<Offset> {
    const STEP: i64 = 15 * 60;
    let ahead = Offset::UTC.to_timestamp(local).ok()?.as_second() - instant / 1000;
    let rounded = (ahead + STEP / 2).div_euclid(STEP) * STEP;
    let plausible = rounded.abs() <= 14 * 3600 && (ahead - rounded).abs() <= 60;
    plausible.then(|| Offset::from_seconds(rounded as i32).ok())?
}
