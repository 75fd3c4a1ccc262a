use std::path::PathBuf;
use std::time::Duration;

use super::{Cluster, Report};
use crate::commands::verify::report::{View, ViewStyle};
use crate::commands::verify::{self, VerifyOptions};
use crate::input::expect::file::Compared;
use crate::input::expect::state::ExpectedState;
use crate::input::expect::{AssertionFiles, Assertions, Expect};
use crate::keys::KeyList;
use crate::model::{Absent, Compacted};
use crate::nudge::NudgeOptions;
use crate::observe::Selection;
use crate::scan::Budget;
use crate::{Result, text};

/// What must hold for a topic. Each method stands for the flag of `cleanpoint verify` with its name.
///
/// With no assertion, [`compacted`](Self::compacted) is meant.
#[derive(Debug, Clone)]
#[must_use = "nothing is verified until `run` is called"]
pub struct Verify {
    cluster: Cluster,
    topic: String,
    flags: Flags,
}

#[derive(Debug, Clone, Default)]
struct Flags {
    compacted: bool,
    allow_no_removal: bool,
    files: AssertionFiles,
    /// These two stand in for the files.
    writes: Option<Vec<Write>>,
    absent_keys: Option<Vec<Vec<u8>>>,
    all_replicas: bool,
    wait: Option<Duration>,
    nudge: Option<NudgeOptions>,
}

type Write = (Vec<u8>, Option<Vec<u8>>);

impl Verify {
    pub(super) fn new(cluster: Cluster, topic: &str) -> Self {
        Self { cluster, topic: topic.to_owned(), flags: Flags::default() }
    }

    fn with(mut self, change: impl FnOnce(&mut Flags)) -> Self {
        change(&mut self.flags);
        self
    }

    /// No record that was replaced before the start is readable, and the cleaner has removed something.
    pub fn compacted(self) -> Self {
        self.with(|flags| flags.compacted = true)
    }

    /// Like [`compacted`](Self::compacted), with no need for a sign that anything was removed.
    pub fn allow_no_removal(self) -> Self {
        self.compacted().with(|flags| flags.allow_no_removal = true)
    }

    /// The topic's state is what these writes leave, in order. `None` deletes. It replaces an earlier expectation.
    ///
    /// ```
    /// # use cleanpoint::reference::{Broker, Config, Log};
    /// # let mut log = Log::new(Config::new(Broker::Kafka4_3));
    /// log.put("alice", "free")?;
    /// let cluster = cleanpoint::testing::Cluster::of_log("customer-state", log);
    ///
    /// let report = cluster.verify("customer-state").expect([("alice", Some("paid"))]).show_values().run()?;
    /// assert_eq!(report.findings()[0].code, "wrong-value");
    /// assert!(report.to_string().contains("expects paid, found free"));
    /// # Ok::<(), cleanpoint::Error>(())
    /// ```
    pub fn expect<K: AsRef<[u8]>, V: AsRef<[u8]>>(
        self,
        writes: impl IntoIterator<Item = (K, Option<V>)>,
    ) -> Self {
        let writes =
            writes.into_iter().map(|(key, value)| (key.as_ref().into(), value.map(|v| v.as_ref().into())));
        self.with(|flags| flags.writes = Some(writes.collect())).with(|flags| flags.files.expect = None)
    }

    /// The same from a file of JSON Lines, CSV or tab-separated lines.
    pub fn expect_file(self, path: impl Into<PathBuf>) -> Self {
        self.with(|flags| flags.files.expect = Some(path.into())).with(|flags| flags.writes = None)
    }

    /// Keys may be live that the expectation does not name.
    pub fn subset(self) -> Self {
        self.with(|flags| flags.files.subset = true)
    }

    /// Values are compared as JSON, whatever their field order and spacing.
    pub fn json_values(self) -> Self {
        self.with(|flags| flags.files.rules.as_json = true)
    }

    /// The column of a table that holds the keys, or several with commas between.
    pub fn key_column(self, name: &str) -> Self {
        self.with(|flags| flags.files.options.key_column = Some(name.to_owned()))
    }

    /// Only which keys are live is compared.
    pub fn keys_only(self) -> Self {
        self.with(|flags| flags.files.options.compared = Compared { keys_only: true, ..Compared::default() })
    }

    /// This part of each value is compared, field by field. The path is dotted.
    ///
    /// ```
    /// # use cleanpoint::reference::{Broker, Config, Log};
    /// # let mut log = Log::new(Config::new(Broker::Kafka4_3));
    /// log.put(r#"{"id":42}"#, r#"{"op":"u","after":{"plan":"paid","seen":7}}"#)?;
    /// let cluster = cleanpoint::testing::Cluster::of_log("customers", log);
    ///
    /// let rows = cluster.verify("customers").expect([("42", Some(r#"{"plan":"paid"}"#))]).value_path("after");
    /// assert!(!rows.clone().run()?.passed());
    /// rows.ignore_field("seen").run()?.assert_passed();
    /// # Ok::<(), cleanpoint::Error>(())
    /// ```
    pub fn value_path(self, path: &str) -> Self {
        self.with(|flags| flags.files.options.compared.value_path = Some(path.to_owned()))
            .with(|flags| flags.files.options.compared.keys_only = false)
    }

    /// This column or field is not compared. Several may be given.
    pub fn ignore_field(self, path: &str) -> Self {
        self.with(|flags| flags.files.options.compared.ignored.push(path.to_owned()))
            .with(|flags| flags.files.options.compared.keys_only = false)
    }

    /// The report shows the values that differ.
    pub fn show_values(self) -> Self {
        self.with(|flags| flags.files.rules.keep = true)
    }

    /// No value of any of these keys is readable, on any replica. It replaces an earlier list.
    pub fn absent<K: AsRef<[u8]>>(self, keys: impl IntoIterator<Item = K>) -> Self {
        let keys = keys.into_iter().map(|key| key.as_ref().into());
        self.with(|flags| flags.absent_keys = Some(keys.collect())).with(|flags| flags.files.absent = None)
    }

    /// The same from a file with one key a line, or a `key` column.
    pub fn absent_file(self, path: impl Into<PathBuf>) -> Self {
        self.with(|flags| flags.files.absent = Some(path.into())).with(|flags| flags.absent_keys = None)
    }

    /// The tombstones of the absent keys must be gone too.
    pub fn require_absent(self) -> Self {
        self.with(|flags| flags.files.require_absent = true)
    }

    /// The expected or absent keys are values of this field, which is a dotted path. Several may be given.
    pub fn key_field(self, path: &str) -> Self {
        self.with(|flags| flags.files.matching.fields.push(path.split('.').map(str::to_owned).collect()))
    }

    /// Keys are compared as bytes, and not by the ids that they hold.
    pub fn exact_keys(self) -> Self {
        self.with(|flags| flags.files.matching.is_exact = true)
    }

    /// Followers are read too.
    pub fn all_replicas(self) -> Self {
        self.with(|flags| flags.all_replicas = true)
    }

    /// The assertions may take this long to pass.
    pub fn wait(self, span: Duration) -> Self {
        self.with(|flags| flags.wait = Some(span))
    }

    /// Idle segments are rolled with an empty transaction. The wait is a minute unless another is given.
    pub fn nudge(self) -> Self {
        self.with(|flags| flags.nudge = Some(flags.nudge.take().unwrap_or_default()))
    }

    /// Like [`nudge`](Self::nudge), even where the policy includes `delete` or the records carry old event time.
    pub fn force_nudge(self) -> Self {
        self.with(|flags| flags.nudge.get_or_insert_default().force = true)
    }

    /// Reads the topic, and waits if asked to. An assertion that does not pass is in the report, and no error.
    pub fn run(self) -> Result<Report> {
        let Flags { wait, ref nudge, all_replicas, .. } = self.flags;
        let mut options = VerifyOptions {
            check: self.cluster.check_options()?,
            wait: wait.map(text::millis),
            nudge: nudge.clone(),
        };
        let assertions = self.flags.assertions(&options.check.budget)?;
        options.check.all_replicas = all_replicas || assertions.absent.is_some();
        let report =
            verify::verify(&*self.cluster.source, &Selection::of(&self.topic), &assertions, &options)?;
        let view = View { report: &report, assertions: &assertions, style: ViewStyle::default() };
        Ok(Report::new(&view, &report.check, None))
    }
}

impl Flags {
    fn assertions(&self, budget: &Budget) -> Result<Assertions> {
        let AssertionFiles { subset, rules, require_absent, .. } = self.files;
        let mut all = self.files.read_within(budget)?;
        if let Some(writes) = &self.writes {
            let writes = writes.iter().map(|(key, value)| (&key[..], value.as_deref()));
            all.expect = Some(Expect {
                state: ExpectedState::of_part(
                    "the expectation",
                    writes,
                    rules,
                    &self.files.options.compared,
                )?
                .matched_by(&self.files.matching),
                subset,
            });
        }
        if let Some(keys) = &self.absent_keys {
            all.absent = Some(Absent {
                list: KeyList::of("the list", keys.iter().map(Vec::as_slice))?
                    .matched_by(&self.files.matching),
                require_absent,
            });
        }
        let is_meant = self.compacted || (all.expect.is_none() && all.absent.is_none());
        all.compacted = is_meant.then_some(Compacted { allow_no_removal: self.allow_no_removal });
        Ok(all)
    }
}
