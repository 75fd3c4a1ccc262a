//! What must hold for a topic, with the files that say so.

use std::path::{Path, PathBuf};

use super::file::{FileOptions, Input};
use super::state::{ExpectedState, ValueRules};
use crate::Result;
use crate::keys::{KeyList, Matching};
use crate::model::{Absent, Compacted};
use crate::scan::{Budget, Reservation};

#[derive(Debug, Default)]
pub(crate) struct Assertions {
    pub compacted: Option<Compacted>,
    pub expect: Option<Expect>,
    pub absent: Option<Absent>,
    /// What the list of `absent` takes of a budget.
    pub _list_memory: Option<Reservation>,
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

    /// What is too large for the budget goes to disk.
    pub fn read_within(&self, budget: &Budget) -> Result<Assertions> {
        let state = |path| ExpectedState::read_within(path, &self.options, self.rules, self.subset, budget);
        let state = self.expect.as_deref().map(state).transpose()?;
        let list =
            self.absent.as_deref().map(|path| KeyList::read_within(path, &self.list_options(), budget));
        let (list, memory) = list.transpose()?.unzip();
        Ok(Assertions { _list_memory: memory, ..self.assertions(state, list) })
    }

    /// For a caller that needs every key's bytes, or has made room for them.
    pub fn read_whole(&self) -> Result<Assertions> {
        let state = |path| ExpectedState::read(Input::open(path)?, &self.options, self.rules);
        let list = |path| KeyList::read(Input::open(path)?, &self.list_options());
        let state = self.expect.as_deref().map(state).transpose()?;
        Ok(self.assertions(state, self.absent.as_deref().map(list).transpose()?))
    }

    fn list_options(&self) -> FileOptions {
        FileOptions { compared: Default::default(), ..self.options.clone() }
    }

    fn assertions(&self, state: Option<ExpectedState>, list: Option<KeyList>) -> Assertions {
        let Self { subset, require_absent, ref matching, .. } = *self;
        Assertions {
            expect: state.map(|state| Expect { state: state.matched_by(matching), subset }),
            absent: list.map(|list| Absent { list: list.matched_by(matching), require_absent }),
            ..Assertions::default()
        }
    }
}
