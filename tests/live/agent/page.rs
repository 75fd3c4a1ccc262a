//! The page of `demo --serve`, in a browser.

use serde_json::{Value, json};

use super::browser::Browser;
use crate::support::*;

/// What WCAG asks of ordinary text.
const LEAST_CONTRAST: f64 = 4.5;
const TRANSPARENT: &str = "rgba(0, 0, 0, 0)";

#[test]
fn the_page_reads_well_in_light_and_dark_and_its_data_moves() {
    let agent = Agent::start(cleanpoint(["demo", "--serve"])).ready();
    let (mut browser, site) = (Browser::start(), format!("http://{}/", agent.address));
    browser.open(&format!("{site}?refresh=off"));

    let verdicts = browser.each("#topics .badge", "e.textContent");
    let rank = |verdict: &Value| {
        ["problem", "unknown", "waiting", "clean"].iter().position(|name| verdict == name).unwrap()
    };
    assert!(
        verdicts.is_sorted_by_key(rank)
            && verdicts[0] == "problem"
            && verdicts[verdicts.len() - 1] == "clean",
        "{verdicts:?}"
    );
    for zone in ["cleaned", "held-back", "active", "retained"] {
        let widths = browser.each(&format!(".bar .{zone}"), "e.offsetWidth");
        assert!(!widths.is_empty() && widths.iter().all(|width| width.as_f64() >= Some(4.0)), "{zone}");
    }
    browser.click("pre");
    let command = browser.value("getSelection().toString().trim()");
    assert_eq!(command, browser.each("pre", "e.textContent")[0]);

    for (scheme, width) in [("light", 1280), ("dark", 1280), ("light", 375)] {
        browser.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        assert!(
            browser.value("document.documentElement.scrollWidth").as_i64() <= Some(width),
            "it scrolls sideways"
        );
        let background = luminance(&browser.value("getComputedStyle(document.body).backgroundColor"));
        assert_eq!(background < 0.1, scheme == "dark");
        assert!(least_contrast(&mut browser) >= LEAST_CONTRAST, "{scheme}");
    }
    assert_eq!(browser.value("performance.getEntriesByType('resource').length"), 0);
    assert!(browser.events.iter().all(|event| event["method"] != "Log.entryAdded"), "{:?}", browser.events);

    browser.open(&format!("{site}?topic=orders"));
    let figures = |browser: &mut Browser| browser.each(".logs td:nth-child(4)", "e.textContent");
    let before = figures(&mut browser);
    assert_eq!(before.len(), 4);
    eventually(PATIENCE, "the page has reloaded with other figures", || {
        Some(figures(&mut browser)).is_some_and(|now| now.len() == 4 && now != before)
    });
    let age = now_ms() as f64 / 1e3 - agent.metrics().sum("last_round_timestamp_seconds", "").unwrap();
    assert!((0.0..60.0).contains(&age), "{age}");
}

#[test]
fn text_from_the_cluster_stays_text() {
    const KEY: &str = "</code></pre><img src=x><b id=loud>&amp;\u{202e}";
    let topic = shared().topic("markup").create();
    topic.write([put(KEY, "1"), put(KEY, "null")]);
    let agent = Agent::start(topic.cleanpoint("agent").arg("--show-keys")).ready();
    let mut browser = Browser::start();
    browser.open(&format!("http://{}/?refresh=off", agent.address));
    assert!(browser.each("img, #loud", "e.tagName").is_empty());
    for place in ["code", "pre"] {
        let shown = browser.each(place, "e.textContent");
        let shown: String = shown.iter().filter_map(Value::as_str).collect();
        assert!(
            shown.contains("</code></pre><img src=x><b id=loud>&amp;") && !shown.contains('\u{202e}'),
            "{shown}"
        );
    }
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
