//! The findings that only an assertion gives.

use crate::model::{Code, Rule};

pub(crate) static NOT_COMPACTED: Rule = Rule {
    code: Code::NotCompacted,
    summary: "A replaced record is still readable, against verify --compacted",
    severity: "error",
    what: "A record is readable although a later one with its key lay below the high watermark when `verify` \
           started. The finding names the cause that `check` gives.",
    why: "A consumer that reads from the start still gets the old value.",
    fix: "Apply the fix of the cause. In a test, give the topic a short max.compaction.lag.ms and run `verify \
          --wait 60s --nudge`.",
};

pub(crate) static NOTHING_WAS_COMPACTED: Rule = Rule {
    code: Code::NothingWasCompacted,
    summary: "Nothing shows that the cleaner ever removed a record",
    severity: "error",
    what: "Nothing is superseded, and no offset is missing from any partition either.",
    why: "A topic whose keys were each written once looks the same with no cleaner at all, so a pass would prove \
          nothing.",
    fix: "Write some key twice before verifying. If it is enough that nothing is superseded, give \
          --allow-no-removal.",
};

pub(crate) static MISSING_KEY: Rule = Rule {
    code: Code::MissingKey,
    summary: "An expected key is not live",
    severity: "error",
    what: "The file of `verify --expect` gives a key a value. The topic has no committed record of it, or a \
           tombstone as the latest.",
    why: "A consumer that rebuilds its state from the topic does not get the key.",
    fix: "Check that the write was sent and committed, and that --key-encoding fits the producer's serializer. \
          With `delete` in the policy, retention removes latest values too.",
};

pub(crate) static UNEXPECTED_KEY: Rule = Rule {
    code: Code::UnexpectedKey,
    summary: "A key is live that should not be",
    severity: "error",
    what: "A key is live, and the file of `verify --expect` deletes it or does not name it.",
    why: "A consumer that rebuilds its state from the topic gets a key too many.",
    fix: "Delete the key, with a null value in the partition that holds it. If the file names only some of the \
          keys, give --subset.",
};

pub(crate) static WRONG_VALUE: Rule = Rule {
    code: Code::WrongValue,
    summary: "A key's latest value is not the expected one",
    severity: "error",
    what: "The latest committed value of a key differs from its last line in the file of `verify --expect`.",
    why: "It is the value that compaction keeps.",
    fix: "--show-values shows where the two differ. --json-values ignores the layout of JSON.",
};

pub(crate) static STILL_READABLE: Rule = Rule {
    code: Code::StillReadable,
    summary: "A key that should be erased can still be read",
    severity: "error",
    what: "A key of `verify --absent` is live, or a value of it is readable: superseded, aborted, in an open \
           transaction or in a leftover file. With --require-absent its tombstone counts too.",
    why: "Anyone who may read the topic, or for a leftover file the disk, can still get the data.",
    fix: "The report gives each key's place and cause. A live key needs a tombstone with the same bytes in the \
          same partition; any other needs a pass of the cleaner.",
};

pub(crate) static NO_KEY_MATCHED: Rule = Rule {
    code: Code::NoKeyMatched,
    summary: "No listed key was seen at all",
    severity: "warning",
    what: "No record has any key of `verify --absent`, not even a tombstone. Each topic that -t names is \
           judged alone. Those that --include finds are warned of only if no topic at all has a listed key.",
    why: "That is what a finished erasure looks like. It is also what the wrong topic, column or key encoding \
          looks like.",
    fix: "Run the same command on a key that you know to be live, and see it fail. `cleanpoint export` shows how \
          the topic's keys are written.",
};

pub(crate) static TOPIC_NOT_READ: Rule = Rule {
    code: Code::TopicNotRead,
    summary: "A topic matches verify --include, and was not read",
    severity: "warning",
    what: "--include reads only the topics that are known to be compacted. This one is not, or it has none of the \
           partitions that -p names.",
    why: "The result does not speak for it. It may hold a key that should be erased.",
    fix: "Name it with -t, which reads a topic whatever its policy, or leave it out with --exclude.",
};

pub(crate) static PATTERN_MATCHED_NOTHING: Rule = Rule {
    code: Code::PatternMatchedNothing,
    summary: "A pattern of verify --include matches no topic",
    severity: "warning",
    what: "No topic that this login sees has a name that the pattern matches from start to end.",
    why: "The result does not speak for the topics that the pattern was meant to find.",
    fix: "Correct the pattern, or grant Describe on the topics.",
};
