//! The JUnit recipe of docs/ci.md, as it is printed there.

use std::fs;

use crate::support::*;

const CONSOLE: &str = "org.junit.platform:junit-platform-console-standalone:1.13.4";

#[test]
fn the_recipe_passes_and_fails_with_the_report_once_its_delete_is_lost() {
    let page = fs::read_to_string(project_file("docs/ci.md")).unwrap();
    let recipe = page.split_once("```java\n").unwrap().1.split_once("```").unwrap().0;
    let faulty =
        recipe.replace(r#""bob", null"#, r#""bob", "null""#).replace("CustomerStateTest", "FaultyTest");
    let dir = scratch_dir();
    fs::write(dir.join("CustomerStateTest.java"), recipe).unwrap();
    fs::write(dir.join("FaultyTest.java"), faulty).unwrap();

    let script = r#"
        mvn --quiet --batch-mode dependency:copy -Dartifact="$CONSOLE" -DoutputDirectory=junit
        CLASSPATH="junit/*:$("$KAFKA" fetch "$VERSION"):."; export CLASSPATH
        javac -J-XX:TieredStopAtLevel=1 -proc:none ./*.java
        java -XX:TieredStopAtLevel=1 org.junit.platform.console.ConsoleLauncher execute --disable-ansi-colors \
          --details-theme=ascii --select-class=CustomerStateTest --select-class=FaultyTest"#;
    bash(script)
        .env("CONSOLE", CONSOLE)
        .env("KAFKA", project_file("scripts/kafka"))
        .env("VERSION", kafka_version())
        .env("CLEANPOINT_BOOTSTRAP_SERVER", shared().bootstrap())
        .current_dir(dir)
        .run()
        .exits(1)
        .prints("[ 1 tests successful ] [ 1 tests failed ]")
        .prints("Failures (1): JUnit Jupiter:FaultyTest:")
        .prints("fake-tombstone");
}
