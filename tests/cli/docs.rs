//! The manual's links. `tests/live/docs.rs` runs its commands.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let files = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|file| file.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|kind| kind == "md")).collect()
}

/// As GitHub makes them of headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|sign: char| !sign.is_alphanumeric() && !"-_".contains(sign), "")
    };
    fs::read_to_string(page).unwrap().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let (mut seen, mut broken) = (0, Vec::new());
    for page in pages().into_iter().chain([Path::new(ROOT).join("README.md")]) {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading =
                || found.get(2).is_none_or(|name| anchors(&target).iter().any(|own| own == name.as_str()));
            seen += 1;
            if !(target.exists() && has_heading()) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(seen > 50 && broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    for page in pages() {
        let name = page.file_name().unwrap().display();
        assert!(readme.contains(&format!("](docs/{name}")), "{name}");
    }
}
