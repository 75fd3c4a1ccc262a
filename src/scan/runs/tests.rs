use std::collections::BTreeMap;
use std::os::unix::fs::{FileExt, PermissionsExt};

use super::*;
use crate::scan::Budget;

fn hashes(seed: u64, count: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(seed);
    // Many share their top bits, and some are equal.
    Vec::from_iter((0..count).map(|_| random.u64(..3_000) << 52 | random.u64(..4)))
}

#[test]
fn a_merge_gives_every_item_in_order_wherever_its_runs_are() {
    let directory = tempfile::tempdir().unwrap();
    let budget = Budget::default();
    let in_memory = RunStore::temporary(&budget);
    let stores = [in_memory.on_disk(), RunStore::lasting(&budget, directory.path()), in_memory];
    let (mut runs, mut model) = (Vec::new(), BTreeMap::<u64, Vec<usize>>::new());
    for (number, count) in [20_000, 30_000, 511, 0, 1, 512, 1_022].into_iter().enumerate() {
        let items = hashes(number as u64, count);
        items.iter().for_each(|item| model.entry(*item).or_default().push(number));
        runs.push(stores[number % 3].sorted(&items).unwrap());
    }
    let mut joined = Vec::new();
    let note =
        |same: &mut Vec<(usize, u64)>| joined.push((same[0].1, same.iter().map(|one| one.0).collect()));
    Merge::new(&runs).unwrap().join(note).unwrap();
    assert!(joined == Vec::from_iter(model.clone()));

    let mut repeats = Vec::new();
    each_repeat(runs.iter(), |same| repeats.push((same[0].1, same.iter().map(|one| one.0).collect())))
        .unwrap();
    assert!(repeats == Vec::from_iter(model.clone().into_iter().filter(|(_, numbers)| numbers.len() > 1)));

    let with_lookups = Sorter::of(&stores[0], hashes(1, 30_000)).into_run(|one, _| one).unwrap();
    for (run, stride) in [(&runs[1], 700), (&with_lookups, 1), (&with_lookups, 700)] {
        let mut reader = RunReader::new(run);
        for (hash, numbers) in model.iter().step_by(stride) {
            assert_eq!(reader.find(hash.order()).unwrap(), numbers.contains(&1).then_some(*hash));
        }
    }
}

#[test]
fn a_lasting_run_is_private_stays_only_if_saved_and_shows_any_damage() {
    let directory = tempfile::tempdir().unwrap();
    let store = RunStore::lasting(&Budget::default(), directory.path());
    let [kept, dropped] =
        [1, 2].map(|seed| Sorter::of(&store, hashes(seed, 20_000)).into_run(|one, _| one).unwrap());
    let (path, saved) = (kept.path().unwrap().to_owned(), [(); 2].map(|()| kept.save().unwrap()));
    kept.set_saved(true);
    drop((kept, dropped));
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let [whole, cut] = saved;
    let run = store.restore::<u64>(whole).unwrap();
    let read = || Merge::new([&run])?.join(|_| ());
    read().unwrap();
    let file = File::options().write(true).open(&path).unwrap();
    file.write_all_at(b"bit rot", 70_000).unwrap();
    assert_eq!(read().unwrap_err().kind(), io::ErrorKind::InvalidData);
    file.set_len(70_000).unwrap();
    assert!(store.restore::<u64>(cut).is_err());
}

#[test]
fn a_sorter_keeps_few_runs_and_the_order_of_equal_hashes() {
    let mut sorter = Sorter::new(&RunStore::temporary(&Budget::default()).on_disk());
    let (mut random, mut model) = (fastrand::Rng::with_seed(1), BTreeMap::new());
    let combine = |sum: u64, next: u64| sum.wrapping_mul(31).wrapping_add(next);
    for number in 0..3_000 {
        let hash = KeyHash::of(&[random.u8(..)]);
        model.entry(hash).and_modify(|sum| *sum = combine(*sum, number)).or_insert(number);
        sorter.push(Keyed { hash, words: [number] });
        // Either call ends a run. The first 600 are more than one merge takes.
        if number < 600 {
            sorter.reduce(|one, _| one, drop).unwrap();
        } else if number % 100 == 0 || number > 2_800 {
            assert!(sorter.runs().unwrap().len() <= 128);
        }
    }
    let mut reduced = Vec::new();
    let both = |a: Keyed<1>, b: Keyed<1>| Keyed { words: [combine(a.words[0], b.words[0])], ..a };
    sorter.reduce(both, |item| reduced.push((item.hash, item.words[0]))).unwrap();
    assert_eq!(reduced, Vec::from_iter(model));

    let nowhere = RunStore::temporary(&Budget::default().without_disk()).on_disk();
    assert!(Sorter::of(&nowhere, [1_u64]).runs().is_err());
}

#[test]
fn a_lookup_finds_each_hash_even_where_many_share_their_top() {
    let budget = Budget::default();
    let hash = |number: u64| KeyHash::from_bits(u128::from(number / 500) << 64 | u128::from(number) << 32);
    for store in [RunStore::in_memory(&budget), RunStore::temporary(&budget).on_disk()] {
        let items = (0..4_000).rev().map(|number| Keyed { hash: hash(number / 2 * 2), words: [number] });
        let run = Sorter::of(&store, items).into_run(|_, last| last).unwrap();
        for number in 0..4_001 {
            let position = run.position_of(hash(number).to_bits()).unwrap();
            let found = position.map(|position| run.get(position).unwrap().words);
            assert_eq!(found, (number % 2 == 0 && number < 4_000).then_some([number]));
        }
    }
}
