//! The time of a line. Kafka's layouts print local time with no zone.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};

use super::envelope::Envelope;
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

pub(super) struct Clock {
    zone: Zone,
    /// Of the last line that named no zone.
    last: Millis,
}

impl Clock {
    pub fn new(zone: &Zone) -> Self {
        Self { zone: zone.clone(), last: Millis::MIN }
    }

    /// The line's own time if it has one, else the envelope's.
    pub fn time(&mut self, text: &str, envelope: &Envelope) -> Option<Millis> {
        let Some(written) = written_time(text) else {
            let local =
                || Some(Offset::UTC.to_datetime(Timestamp::from_millisecond(envelope.local_time?).ok()?));
            return envelope.time.or_else(|| self.in_zone(local()?));
        };
        if let Some(absolute) = absolute(written) {
            return Some(absolute);
        }
        let local: DateTime = written.parse().ok()?;
        let time = match envelope.time.filter(|_| !self.zone.stated).and_then(|at| offset_between(local, at))
        {
            Some(offset) => offset.to_timestamp(local),
            None => return self.in_zone(local),
        };
        time.ok().map(Timestamp::as_millisecond)
    }

    /// An hour comes twice when summer time ends. It is the second once the first would go back in time.
    fn in_zone(&mut self, local: DateTime) -> Option<Millis> {
        const JITTER: Millis = 60_000;
        let both = self.zone.zone.to_ambiguous_timestamp(local);
        let first = both.compatible().ok()?.as_millisecond();
        self.last = if first < self.last.saturating_sub(JITTER) {
            both.later().ok()?.as_millisecond()
        } else {
            first
        };
        Some(self.last)
    }

    /// Takes the zone from a line that also gives its time since the epoch.
    pub fn learn_zone(&mut self, text: &str, now: Millis) {
        let offset = written_time(text).and_then(|written| offset_between(written.parse().ok()?, now));
        if let Some(offset) = offset.filter(|_| !self.zone.stated) {
            self.zone.zone = TimeZone::fixed(offset);
        }
    }
}

/// A time that ends in `Z` or an offset.
fn absolute(written: &str) -> Option<Millis> {
    absolute_nanos(written).map(|nanos| nanos.div_euclid(1_000_000))
}

pub(super) fn absolute_nanos(written: &str) -> Option<i64> {
    let zoned = written.get(19..)?.contains(['Z', '+', '-']);
    zoned.then(|| written.parse::<Timestamp>().ok()?.as_nanosecond().try_into().ok())?
}

/// A time with no zone, in ISO's form or Kibana's, as if it were in UTC.
pub(super) fn local_nanos(written: &str) -> Option<i64> {
    let kibanas = || DateTime::strptime("%b %d, %Y @ %H:%M:%S%.f", written).ok();
    let local = written.parse().ok().or_else(kibanas)?;
    Offset::UTC.to_timestamp(local).ok()?.as_nanosecond().try_into().ok()
}

/// From seconds, milliseconds, microseconds or nanoseconds. For the years 2001 to 2262 the size tells which.
pub(super) fn nanos_since_epoch(count: i64) -> Option<i64> {
    let digits = count.checked_ilog10()? + 1;
    [10, 13, 16, 19].contains(&digits).then(|| count.checked_mul(10_i64.pow(19 - digits)))?
}

pub(super) fn starts_with_time(text: &str) -> bool {
    pattern!(r"^\[?[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:").is_match(text)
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
