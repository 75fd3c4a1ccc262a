//! The archives of a release.

use std::fs;

use crate::support::*;

#[test]
fn an_archive_is_where_binstall_looks_and_holds_a_manual_and_completions_that_load() {
    let target = "x86_64-unknown-linux-musl";
    let manifest: toml::Table = fs::read_to_string(project_file("Cargo.toml")).unwrap().parse().unwrap();
    let filled = |template: &str| {
        let values = [
            ("{ repo }", "."),
            ("{ name }", "cleanpoint"),
            ("{ bin }", "cleanpoint"),
            ("{ version }", env!("CARGO_PKG_VERSION")),
            ("{ target }", target),
        ];
        let template = manifest["package"]["metadata"]["binstall"][template].as_str().unwrap();
        values.iter().fold(template.to_owned(), |text, (name, value)| text.replace(name, value))
    };
    let script = r#"
        "$ARCHIVE" "$(command -v cleanpoint)" "releases/download/$TAG" "$TRIPLE"
        tar -xzf "$PKG_URL"; "./$BIN_DIR" --version; cd cleanpoint-*/
        source completions/cleanpoint.bash; complete -p cleanpoint; grep -c 'max..stale' man/cleanpoint-check.1; ls"#;
    bash(script)
        .env("ARCHIVE", project_file("scripts/archive"))
        .env("TAG", concat!("v", env!("CARGO_PKG_VERSION")))
        .env("TRIPLE", target)
        .env("PKG_URL", filled("pkg-url"))
        .env("BIN_DIR", filled("bin-dir"))
        .current_dir(scratch_dir())
        .run()
        .exits(0)
        .prints(concat!("cleanpoint ", env!("CARGO_PKG_VERSION")))
        .prints("_cleanpoint cleanpoint")
        .prints("README.md");
}
