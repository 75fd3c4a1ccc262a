//! Checks settings that a user gives in place of the broker's, where a slip would silently change a diagnosis.

#[derive(Debug, thiserror::Error)]
pub(crate) enum SettingError {
    #[error("cleanpoint uses no setting named {name}; did you mean {nearest}?")]
    Name { name: String, nearest: &'static str },
    #[error("write {name}=VALUE, where the value is {wanted}")]
    Value { name: String, wanted: &'static str },
}

#[derive(Clone, Copy)]
enum Kind {
    Policy,
    Flag,
    Fraction,
    Whole,
}

const KNOWN: [(&str, Kind); 18] = [
    ("cleanup.policy", Kind::Policy),
    ("delete.retention.ms", Kind::Whole),
    ("max.compaction.lag.ms", Kind::Whole),
    ("max.decompressed.message.bytes", Kind::Whole),
    ("min.cleanable.dirty.ratio", Kind::Fraction),
    ("min.compaction.lag.ms", Kind::Whole),
    ("min.insync.replicas", Kind::Whole),
    ("retention.bytes", Kind::Whole),
    ("retention.ms", Kind::Whole),
    ("segment.bytes", Kind::Whole),
    ("segment.ms", Kind::Whole),
    ("log.cleaner.backoff.ms", Kind::Whole),
    ("log.cleaner.dedupe.buffer.size", Kind::Whole),
    ("log.cleaner.enable", Kind::Flag),
    ("log.cleaner.io.buffer.load.factor", Kind::Fraction),
    ("log.cleaner.threads", Kind::Whole),
    ("offsets.retention.minutes", Kind::Whole),
    ("transaction.max.timeout.ms", Kind::Whole),
];

pub(crate) fn check_setting(name: &str, value: &str) -> Result<(), SettingError> {
    let nearest =
        KNOWN.into_iter().min_by_key(|(known, _)| strsim::levenshtein(known, name)).unwrap_or(KNOWN[0]);
    let (fits, wanted) = match nearest {
        (nearest, _) if nearest != name => return Err(SettingError::Name { name: name.to_owned(), nearest }),
        (_, Kind::Policy) => (
            value.split(',').all(|part| matches!(part.trim(), "compact" | "delete")),
            "compact, delete or compact,delete",
        ),
        (_, Kind::Flag) => (value.parse::<bool>().is_ok(), "true or false"),
        (_, Kind::Fraction) => {
            (value.parse().is_ok_and(|ratio| (0.0..=1.0).contains(&ratio)), "a number from 0 to 1")
        }
        (_, Kind::Whole) => {
            (value.parse::<i64>().is_ok_and(|number| number >= -1), "a whole number, without a unit")
        }
    };
    if fits { Ok(()) } else { Err(SettingError::Value { name: name.to_owned(), wanted }) }
}
