//! The report, in a real browser.

use raddle_tests::rig;
use serde_json::Value;

use crate::desk::{Desk, RADV, ends_with, text};

/// The page after `script` has run in it. `None` where there is no browser.
fn visit(desk: &Desk, address: &str, script: &str) -> Option<String> {
    rig::fetched("browser").then_some(())?;
    let page = text(&desk.read("ab/report/index.html"));
    desk.write(
        "ab/report/test.html",
        page.replace("</body>", &format!("<script>{script}</script>")),
    );
    let mut browser = desk.at_home(rig::tool("chromium"));
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--dump-dom",
    ]);
    browser.args([
        "--disable-component-update",
        "--no-first-run",
        "--virtual-time-budget=20000",
    ]);
    // SAFETY: this only reads the process's user id.
    if unsafe { libc::geteuid() } == 0 {
        browser.arg("--no-sandbox");
    }
    let url = format!(
        "file://{}{address}",
        desk.path("ab/report/test.html").display()
    );
    Some(text(&ends_with(0, browser.arg(url)).stdout))
}

fn with_report() -> (Desk, Value) {
    let desk = Desk::new();
    ends_with(0, &mut desk.scene("names"));
    ends_with(0, &mut desk.raddle_on(RADV, "compare out --out ab"));
    ends_with(0, &mut desk.raddle("report ab"));
    let record = desk.records("ab").remove(0);
    (desk, record)
}

#[test]
#[ignore = "needs a browser"]
fn a_pipeline_shows_its_listings_and_its_name_as_text() {
    let (desk, record) = with_report();
    // Keeps the browser's clock from running out while the listings are unpacked.
    let wait =
        "(function wait() { document.querySelector('.pane') || fetch('data:,').then(wait); })()";
    let Some(page) = visit(&desk, &format!("#{}", record["id"].as_str().unwrap()), wait) else {
        return;
    };
    for part in [
        "OpEntryPoint",
        "s_endpgm",
        "class=\"pressure\"",
        "class=\"back\"",
        "&lt;img src=x&gt;",
    ] {
        assert!(page.contains(part), "{part} is not in\n{page}");
    }
    assert!(page.contains("<h2>raddle") && page.contains("<h2>driver"));
}

#[test]
#[ignore = "needs a browser"]
fn twenty_thousand_pipelines_are_filtered_with_few_rows_in_the_page() {
    let (desk, _) = with_report();
    let grow = "table.rows = Array.from({ length: 20000 }, (_, n) => ({ ...table.rows[0], program: `p${n}.` }));";
    desk.write(
        "ab/report/table.js",
        text(&desk.read("ab/report/table.js")) + grow,
    );
    let search = "byId('search').value = 'P19'; byId('search').oninput();";
    let Some(page) = visit(&desk, "", search) else {
        return;
    };
    assert!(page.contains("1,111 of 20,000 pipelines"), "{page}");
    assert!((1..100).contains(&page.matches("<a class=\"row\"").count()));
}
