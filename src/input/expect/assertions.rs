//! What must hold for a topic, with the files that say so.

use std::path::{Path, PathBuf};

use super::file::{FileOptions, Input};
use super::state::{ExpectedState, ValueRules};
use crate::Result;
use crate::keys::{KeyList, Matching};
use crate::model::{Absent, Compacted};
use crate::scan::Budget;

#[derive(Debug, Default)]
pub(crate) struct Assertions {
    pub compacted: Option<Compacted>,
    pub expect: Option<Expect>,
    pub absent: Option<Absent>,
}

#[derive(Debug)]
pub(crate) struct Expect {
    pub state: ExpectedState,
    /// Let live keys be that the state does not name.
    pub subset: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct AssertionFiles {
    pub expect: Option<PathBuf>,
    pub subset: bool,
    pub rules: ValueRules,
    pub absent: Option<PathBuf>,
    pub require_absent: bool,
    pub options: FileOptions,
    pub matching: Matching,
}

impl AssertionFiles {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.expect.iter().chain(&self.absent).map(PathBuf::as_path)
    }

    pub fn read(&self, budget: &Budget) -> Result<Assertions> {
        let Self { subset, rules, require_absent, ref options, .. } = *self;
        let read = |path| ExpectedState::read_within(path, options, rules, subset, budget);
        let state = self.expect.as_deref().map(read);
        let for_list = FileOptions { compared: Default::default(), ..options.clone() };
        let list = self.absent.as_deref().map(|path| KeyList::read(Input::open(path)?, &for_list));
        Ok(Assertions {
            compacted: None,
            expect: state
                .transpose()?
                .map(|state| Expect { state: state.matched_by(&self.matching), subset }),
            absent: list
                .transpose()?
                .map(|list| Absent { list: list.matched_by(&self.matching), require_absent }),
        })
    }
}
