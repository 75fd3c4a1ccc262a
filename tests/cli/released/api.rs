//! The public items of release 0.1.0, with their signatures and traits. A change to one fails to compile here.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use cleanpoint::reference::{Broker, Config, Log, NewRecord, Pass, Record, Segment};
use cleanpoint::testing::{Cluster, ClusterBuilder, Counts, Finding, Report, Severity, Verify};
use cleanpoint::{Error, ErrorKind, Result};

const _ERRORS: () = {
    use ErrorKind::{Connection, Denied, Input, NotFound, Output, Refused};
    let _: fn(&Error) -> ErrorKind = Error::kind;
    let _: [ErrorKind; 6] = [Input, Connection, Denied, NotFound, Refused, Output];
    let _: Result<(), u8> = Ok(());
};

const _TESTING: () = {
    let _: fn(&str) -> Result<Cluster> = Cluster::connect;
    let _: fn(&str) -> ClusterBuilder = Cluster::builder;
    let _: fn(String) -> Result<Cluster> = Cluster::of_data_dir;
    let _: fn(&str, Log) -> Cluster = Cluster::of_log;
    let _: fn(&Cluster, &str) -> Result<Report> = Cluster::check;
    let _: fn(&Cluster, &str) -> Verify = Cluster::verify;

    let _: fn(ClusterBuilder, PathBuf) -> ClusterBuilder = ClusterBuilder::command_config;
    let _: fn(ClusterBuilder, &str, &str) -> ClusterBuilder = ClusterBuilder::set;
    let _: fn(ClusterBuilder) -> Result<Cluster> = ClusterBuilder::connect;

    let _: [fn(Verify) -> Verify; 9] = [
        Verify::compacted,
        Verify::allow_no_removal,
        Verify::subset,
        Verify::json_values,
        Verify::show_values,
        Verify::require_absent,
        Verify::all_replicas,
        Verify::nudge,
        Verify::force_nudge,
    ];
    type Writes = Vec<(String, Option<Vec<u8>>)>;
    let _: fn(Verify, Writes) -> Verify = Verify::expect;
    let _: fn(Verify, Vec<String>) -> Verify = Verify::absent;
    let _: [fn(Verify, String) -> Verify; 2] = [Verify::expect_file, Verify::absent_file];
    let _: fn(Verify, Duration) -> Verify = Verify::wait;
    let _: fn(Verify) -> Result<Report> = Verify::run;

    let _: [fn(&Report) -> bool; 2] = [Report::passed, Report::is_complete];
    let _: fn(&Report) = Report::assert_passed;
    let _: fn(&Report) -> Counts = Report::counts;
    let _: fn(&Report) -> &[Finding] = Report::findings;
    let _: fn(&Report) -> &str = Report::json;

    let _: fn(Counts) -> [u64; 5] =
        |all| [all.records, all.live_keys, all.tombstones, all.superseded, all.null_keys];
    let _: fn(Finding) -> (&'static str, Severity, Option<i32>) =
        |one| (one.code, one.severity, one.partition);
    let _: fn(Finding) -> (u64, String) = |one| (one.count, one.message);
    let _: fn(Finding) -> Vec<Vec<u8>> = |one| one.keys;
};

const _REFERENCE: () = {
    let _ = [Broker::Kafka2_8, Broker::Kafka3_9, Broker::Kafka4_3, Broker::Kafka4_4, Broker::Redpanda];
    let _: fn(Broker) -> Config = Config::new;
    let _: fn(Config, &str, f64) -> Result<Config> = Config::with;
    let _: for<'a> fn(&'a Config, &str) -> Option<&'a str> = Config::get;
    let _: fn(&Config) -> Broker = Config::broker;

    let _: fn(Config) -> Log = Log::new;
    let _: fn(Config, i64) -> Log = Log::starting_at;
    let _: fn(&Log) -> &Config = Log::config;
    let _: fn(&mut Log, &str, u64) -> Result<()> = Log::set;
    let _: [fn(&Log) -> i64; 5] =
        [Log::now, Log::log_start_offset, Log::high_watermark, Log::last_stable_offset, Log::cleaner_point];
    let _: fn(&Log) -> Vec<&Record> = |log| log.records().chain(log.records_uncommitted()).collect();
    let _: fn(&Log) -> &[Segment] = Log::segments;
    let _: fn(&Log) -> u64 = Log::size;
    let _: fn(&Log) -> f64 = Log::dirty_ratio;

    type Append = fn(&mut Log, u32, Vec<NewRecord>) -> Result<i64>;
    type End = fn(&mut Log, u32) -> Result<i64>;
    let _: fn(&mut Log, String, Vec<u8>) -> Result<i64> = Log::put;
    let _: fn(&mut Log, String) -> Result<i64> = Log::delete;
    let _: fn(&mut Log, [NewRecord; 1]) -> Result<i64> = Log::append;
    let _: [Append; 2] = [Log::append_idempotent, Log::append_transactional];
    let _: [End; 2] = [Log::commit, Log::abort];
    let _: fn(&mut Log) -> Result<i64> = Log::nudge;

    let _: fn(&mut Log, Duration) = Log::advance;
    let _: fn(&mut Log, Duration) -> Vec<Pass> = Log::run_for;
    let _: fn(&mut Log) -> Option<Pass> = Log::clean;
    let _: fn(&mut Log, i64) -> Option<Pass> = Log::clean_as_of;
    let _: fn(&mut Log, bool) = Log::set_stalled;
    let _: fn(&Pass) -> i64 = Pass::time;
    let _: fn(&Pass) -> Option<Range<i64>> = Pass::indexed;
    let _: fn(&Pass) -> &[i64] = Pass::removed;

    let _: fn(String, Vec<u8>) -> NewRecord = NewRecord::new;
    let _: [fn(String) -> NewRecord; 2] = [NewRecord::tombstone, NewRecord::keyless];
    let _: fn(NewRecord, i64) -> NewRecord = NewRecord::at;
    let _: fn(NewRecord, &'static str, Vec<u8>) -> NewRecord = NewRecord::header;

    type Bytes = fn(&Record) -> Option<&[u8]>;
    let _: [fn(&Record) -> i64; 2] = [Record::offset, Record::timestamp];
    let _: [Bytes; 2] = [Record::key, Record::value];
    type Header<'a> = (&'a str, &'a [u8]);
    let _: fn(&Record) -> Option<Header<'_>> = |record| record.headers().next();
    let _: fn(&Record) -> usize = |record| record.headers().len();

    let _: fn(&Segment) -> i64 = Segment::base_offset;
    let _: fn(&Segment) -> u64 = Segment::size;
    let _: fn(&Segment) -> Vec<u8> = Segment::to_bytes;
};

#[test]
fn the_types_keep_their_traits_and_severities_their_order() {
    fn shared<T: Clone + Debug + Send + Sync>() {}
    fn compared<T: Clone + Debug + Send + Sync + Eq>() {}
    fn copied<T: Copy + Debug + Send + Sync + Eq>() {}
    fn hashed<T: Hash>() {}
    fn displayed<T: Display>() {}
    fn error<T: std::error::Error + Send + Sync + 'static>() {}
    shared::<(Cluster, ClusterBuilder, Verify, Report, Log, Segment)>();
    compared::<(Finding, Config, Pass, NewRecord, Record)>();
    copied::<(ErrorKind, Counts, Severity, Broker)>();
    hashed::<(Severity, Broker)>();
    displayed::<Report>();
    error::<Error>();
    assert!([Severity::Info, Severity::Warning, Severity::Error].is_sorted_by(|a, b| a.cmp(b).is_lt()));
}
