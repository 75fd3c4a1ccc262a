//! The page in a browser, used as someone on call uses it. Most tests have the cluster of `demo --serve`.

use serde_json::{Value, json};

use super::browser::{Browser, REMOTE_NAME};
use crate::support::*;

/// What WCAG asks of ordinary text.
const LEAST_CONTRAST: f64 = 4.5;
const TRANSPARENT: &str = "rgba(0, 0, 0, 0)";
const NAMES: &str = "#topics tbody th";
const LAST_ROUND: &str = "document.querySelector('#rounds time').dataset.at";

fn demo(query: &str) -> (Agent, Browser) {
    let agent = Agent::start(cleanpoint(["demo", "--serve"])).ready();
    let mut browser = Browser::start();
    browser.open(&format!("http://{}/{query}", agent.address));
    (agent, browser)
}

fn await_update(browser: &mut Browser) {
    let before = browser.value(LAST_ROUND);
    browser.wait_for(&format!("{LAST_ROUND} > {before}"));
}

#[test]
fn an_update_keeps_selection_focus_and_scroll() {
    let (_agent, mut browser) = demo("");
    browser.resize(720, 600);
    browser.tab_to(r#"[id="row:orders"] a"#);
    let focused = "document.activeElement.textContent";
    browser.value("document.querySelector('.scrolls').scrollLeft = 40");
    let figures = browser.text(r#"[id="row:sessions"] [data-label=Superseded]"#);
    eventually(PATIENCE, "the figures move", || {
        browser.text(r#"[id="row:sessions"] [data-label=Superseded]"#) != figures
    });
    assert_eq!(browser.value(focused), "orders");
    assert_eq!(browser.value("document.querySelector('.scrolls').scrollLeft"), 40);

    // The rows are put out of order, so that the next update has to move them around the focused one.
    let order = |browser: &mut Browser| {
        browser.each(&format!("{NAMES}:not(:focus-within)"), "e.textContent")[0].clone()
    };
    let worst = order(&mut browser);
    browser.value("(rows => rows.append(rows.firstElementChild))(document.querySelector('#topics tbody'))");
    browser.value("(rows => rows.prepend(rows.lastElementChild.previousElementSibling))(document.querySelector('#topics tbody'))");
    await_update(&mut browser);
    assert_eq!((order(&mut browser), browser.value(focused)), (worst, json!("orders")));

    let command = r#"[id="card:customer-state"] pre"#;
    browser.click(command);
    let place =
        |browser: &mut Browser| browser.each(command, "e.getBoundingClientRect().top")[0].as_f64().unwrap();
    let before = place(&mut browser);
    (0..2).for_each(|_| await_update(&mut browser));
    assert!((place(&mut browser) - before).abs() < 2.0);
    browser.press("c");
    assert_eq!(browser.clipboard(), browser.text(command));

    // A selected figure would change, so the update waits and the page says so.
    browser.value("getSelection().selectAllChildren(document.querySelector('#tiles'))");
    browser.wait_for_text("#state", "Held");
    browser.value("getSelection().empty()");
    browser.wait_for_text("#state", "Live");
    assert_eq!(browser.complaints(), [&Value::Null; 0]);
}

#[test]
fn the_page_says_how_old_it_is_when_paused_and_when_the_agent_has_gone() {
    let (mut agent, mut browser) = demo("");
    browser.click("#pause");
    let round = browser.value(LAST_ROUND);
    browser.wait_for("/([6-9]s|\\d\\ds|m) ago/.test(document.querySelector('#rounds time').textContent)");
    assert_eq!((browser.text("#state"), browser.value(LAST_ROUND)), ("Paused".into(), round));
    assert!(browser.text("#age").ends_with("s ago"), "{}", browser.text("#age"));

    browser.click(r#"[id="row:subscribers"] a"#);
    browser.wait_for_text("h1", "Topics / subscribers");
    assert_eq!(browser.text("#state"), "Paused");
    assert_eq!(browser.value("location.search"), "?topic=subscribers&refresh=off");
    browser.click("#pause");
    await_update(&mut browser);
    assert_eq!(browser.text("#state"), "Live");

    agent.process.stop();
    browser.wait_for("document.querySelector('#gone').checkVisibility()");
    browser.click("h1 a");
    let age = browser.text("#age");
    eventually(PATIENCE, "the age grows", || browser.text("#age") != age);
    assert_eq!(browser.text("#state"), "No answer");
    assert!(browser.text(".finding h3").contains("key-split"));

    let _again = cleanpoint(["demo", "--serve", "--listen", &agent.address]).spawn();
    browser.wait_for_text("#state", "Live");
    assert_eq!(browser.value("document.querySelector('#gone').checkVisibility()"), false);
}

#[test]
fn sixty_two_topics_can_be_filtered_sorted_and_each_opened() {
    let prefix = unique_name("many");
    let name = |number: usize| format!("{prefix}-t{number:02}");
    let topics: Vec<_> = (0..62).map(|number| shared().topic("").named(&name(number)).create()).collect();
    topics[40].write((0..50).map(|key| put(key.to_string(), "v".repeat(1_000))));
    // One batch of 61 + 10 × 1,012 bytes.
    topics[61].write((0..10).map(|_| put("key", "v".repeat(1_000))));
    topics[7].write([put("key", "1"), put("key", "null")]);
    let selection = ["--include", &format!("{prefix}-.*"), "--interval", "1s"];
    let agent = Agent::start(shared().cleanpoint("agent").args(selection)).ready();
    let mut browser = Browser::start();
    browser.open(&format!("http://{}/", agent.address));
    browser.wait_for_text(NAMES, &name(7));
    assert_eq!(browser.text("#extent"), "1 to 50 of 62 topics");

    for (sort, first) in [("size", 40), ("waste", 61), ("name", 0)] {
        browser.click(&format!(r#"thead a[href$="sort={sort}"]"#));
        browser.wait_for_text(NAMES, &name(first));
    }
    browser.click("#next");
    browser.wait_for_text("#extent", "51 to 62");
    browser.click("#filters input");
    browser.type_text("T61");
    browser.wait_for_text("#extent", "1 matching, of 62 topics");
    assert_eq!(browser.value("location.search"), "?filter=T61&sort=name");
    let bytes = ["Size", "Reclaimable"].map(|label| browser.text(&format!("#topics [data-label={label}]")));
    assert_eq!(bytes, ["9.9 KiB", "8.9 KiB"]);
    topics[61].write([put("key", "v".repeat(2_000))]);
    browser.wait_for_text(".trend title", "Reclaimable bytes: up");
    assert_eq!(browser.value("document.activeElement.value"), "T61");

    browser.click(&format!("{NAMES} a"));
    browser.wait_for_text("h1", &name(61));
    assert!(browser.text(".finding h3").contains("active-segment"));
    browser.value("history.back()");
    browser.wait_for("document.querySelector('#filters input')?.value == 'T61'");
    browser.open(&format!("http://{}/?filter=fake-tomb&verdict=problem", agent.address));
    assert_eq!(browser.each(NAMES, "e.textContent"), [json!(name(7))]);
    topics.into_iter().for_each(Topic::delete);
}

#[test]
fn a_topic_draws_its_trends_and_sets_its_tombstones_against_their_retention() {
    let (agent, mut browser) = demo("?topic=orders");
    assert_eq!(browser.text("#tombstones .against"), "delete.retention.ms is 2m 2m");
    browser.wait_for("document.querySelector('.passes')?.getTotalLength() > 0");
    assert_eq!(browser.each("figcaption h3", "e.textContent"), ["Superseded bytes", "Tombstone lag"]);
    assert!(browser.each(".charts .line", "e.getBBox().height")[0].as_f64() > Some(0.0));
    for (state, meaning) in [("unstamped", "has not begun"), ("retained", "consumers see the delete")] {
        browser.wait_for_text(&format!(r#"[id="tombstones:{state}"]"#), meaning);
    }
    for (topic, verdict) in
        [("accounts", "No action is needed. 1 tombstone is up to"), ("subscribers", "Act on this.")]
    {
        browser.open(&format!("http://{}/?topic={topic}", agent.address));
        browser.wait_for_text(".ruling", verdict);
    }
}

#[test]
fn it_reads_well_in_light_and_dark_and_on_a_phone_the_problems_come_first() {
    let (agent, mut browser) = demo("");
    // The third problem shows once the stall has been watched.
    browser.wait_for_text(r#"[id="row:inventory"] .codes"#, "cleaner-stalled");
    let verdicts = browser.each("#topics .badge", "e.textContent");
    let rank = |verdict: &Value| {
        ["problem", "unknown", "waiting", "clean"].iter().position(|name| verdict == name).unwrap()
    };
    assert!(verdicts.is_sorted_by_key(rank) && verdicts.last().unwrap() == "clean", "{verdicts:?}");
    browser.resize(360, 640);
    let bottoms = browser.each("#topics tr:has(.problem) th", "e.getBoundingClientRect().bottom");
    assert!(bottoms.len() == 3 && bottoms.iter().all(|bottom| bottom.as_f64() < Some(640.0)), "{bottoms:?}");
    for zone in ["cleaned", "held-back", "active"] {
        let widths = browser.each(&format!(".bar .{zone}"), "e.getBoundingClientRect().width");
        assert!(!widths.is_empty() && widths.iter().all(|width| width.as_f64() >= Some(4.0)), "{zone}");
    }

    for query in ["", "?topic=orders"] {
        browser.open(&format!("http://{}/{query}", agent.address));
        for (scheme, width) in [("light", 1280), ("dark", 1280), ("light", 360), ("dark", 360)] {
            let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
            browser.call("Emulation.setEmulatedMedia", media);
            browser.resize(width, 640);
            let is_cut = "e.scrollWidth > e.clientWidth + 1 && e.tagName + e.className";
            let cut = browser.each("html, .panel, .scrolls, td, pre", is_cut);
            assert!(cut.iter().all(|one| one == false), "{query} at {width}: {cut:?}");
            let background = luminance(&browser.value("getComputedStyle(document.body).backgroundColor"));
            assert_eq!(background < 0.1, scheme == "dark");
            assert!(least_contrast(&mut browser) >= LEAST_CONTRAST, "{scheme}");
        }
    }
    let loaded = "performance.getEntriesByType('resource').filter(one => one.name != location.href).length";
    assert_eq!(browser.value(loaded), 0);
    assert_eq!(browser.complaints(), [&Value::Null; 0]);
}

#[test]
fn the_keyboard_reaches_explanations_and_commands() {
    let (agent, mut browser) = demo("?topic=customer-state");
    let why = |code| {
        cleanpoint(["rules", code]).json().run().json()["rules"][0]["why"].as_str().unwrap().replace('`', "")
    };
    for (term, code) in [("zone-active", "active-segment"), ("code-stale-too-long", "stale-too-long")] {
        browser.tab_to(&format!(".term[popovertarget=about-{term}]"));
        browser.press("Enter");
        await_update(&mut browser);
        assert!(browser.text(":popover-open").contains(&why(code)), "{term}");
        browser.press("Escape");
        assert_eq!(browser.text(":popover-open"), "");
    }
    // Only the first has the clipboard API. They copy different commands, so that neither passes on the other's.
    for (host, button) in [("127.0.0.1", "li:first-child .copy"), (REMOTE_NAME, "li + li .copy")] {
        browser.open(&format!("http://{}/?topic=customer-state", agent.address.replace("127.0.0.1", host)));
        assert_eq!(browser.value("isSecureContext"), host != REMOTE_NAME);
        browser.tab_to(button);
        browser.value("new MutationObserver(([{target}]) => window.said ??= target.textContent).observe(document.activeElement, {childList: true})");
        browser.press("Enter");
        browser.wait_for("window.said == 'Copied'");
        let command = browser.text(&button.replace(".copy", "pre"));
        assert!(command.contains("customer-state") && browser.clipboard() == command, "{command}");
    }
    browser.open(&format!("http://{}/", agent.address));
    assert!(
        browser
            .each(".term", "e.popoverTargetElement != null")
            .iter()
            .all(|is_explained| is_explained == true)
    );
    assert_eq!(browser.each("pre", "1").len(), browser.each("pre + .copy", "1").len());
}

#[test]
fn an_encoded_name_is_found_and_a_mistyped_one_gets_a_suggestion() {
    let (agent, mut browser) = demo("?topic=customer%2Dstate");
    assert_eq!(browser.text(".card h2 a"), "customer-state");
    for (typed, meant) in [("Orders", "orders"), ("invetory", "inventory")] {
        browser.open(&format!("http://{}/?topic={typed}", agent.address));
        assert!(browser.text("#missing").contains(&format!("Did you mean {meant}")));
        browser.click("#missing a");
        browser.wait_for_text(".card h2 a", meant);
    }
}

#[test]
fn without_scripts_it_gives_times_of_day_and_still_filters_and_explains() {
    let (agent, mut browser) = demo("");
    browser.call("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.open(&format!("http://{}/?refresh=off", agent.address));
    assert!(browser.text("#age").ends_with(" UTC"), "{}", browser.text("#age"));
    assert!(browser.each(".copy", "e.checkVisibility()").iter().all(|is_shown| is_shown == false));
    browser.click("#filters input");
    browser.type_text("split");
    browser.click(".apply");
    browser.wait_for("location.search.includes('split') && document.readyState == 'complete'");
    assert_eq!(
        (browser.each(NAMES, "e.textContent"), browser.text("#state")),
        (vec![json!("subscribers")], "Paused".into())
    );
    browser.click(".codes .term");
    assert_eq!(browser.text(":popover-open h2"), "key-split");
}

#[test]
fn text_from_the_cluster_stays_text() {
    const KEY: &str = "</code></pre><img src=x><b id=loud>&amp;\u{202e}";
    let topic = shared().topic("markup").create();
    topic.write([put(KEY, "1"), put(KEY, "null")]);
    let agent = Agent::start(topic.cleanpoint("agent").arg("--show-keys")).ready();
    let mut browser = Browser::start();
    browser.open(&format!("http://{}/", agent.address));
    await_update(&mut browser);
    assert!(browser.each("img, #loud", "e.tagName").is_empty());
    for place in ["code", "pre"] {
        let shown = browser.each(place, "e.textContent");
        let shown: String = shown.iter().filter_map(Value::as_str).collect();
        assert!(
            shown.contains("</code></pre><img src=x><b id=loud>&amp;") && !shown.contains('\u{202e}'),
            "{shown}"
        );
    }
    let markup = "%22%3E%3Cb%20id=loud%3E";
    for query in [format!("topic={markup}"), format!("filter={markup}")] {
        browser.open(&format!("http://{}/?{query}", agent.address));
        assert!(browser.each("#loud", "e.tagName").is_empty(), "{query}");
    }
    browser
        .value("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = true'}))");
    assert_eq!(browser.value("typeof ran"), "undefined", "the policy lets only the page's own script run");
}

/// Between any element that holds text itself and the nearest background behind it.
fn least_contrast(browser: &mut Browser) -> f64 {
    let colours = "[[...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()), getComputedStyle(e).color, \
        [...document.querySelectorAll('body, body *')].filter(p => p.contains(e)).map(p => getComputedStyle(p).backgroundColor)]";
    let contrast = |element: &Value| {
        let behind = element[2].as_array().unwrap().iter().rfind(|colour| *colour != TRANSPARENT).unwrap();
        let (text, behind) = (luminance(&element[1]) + 0.05, luminance(behind) + 0.05);
        text.max(behind) / text.min(behind)
    };
    let elements = browser.each("body *", colours);
    elements.iter().filter(|element| element[0] == true).map(contrast).reduce(f64::min).unwrap()
}

fn luminance(colour: &Value) -> f64 {
    let channels = colour.as_str().unwrap().trim_start_matches("rgb(").trim_end_matches(')').split(", ");
    let linear = |channel: &str| ((channel.parse::<f64>().unwrap() / 255.0 + 0.055) / 1.055).powf(2.4);
    channels.zip([0.2126, 0.7152, 0.0722]).map(|(channel, weight)| linear(channel) * weight).sum()
}
