//! `--report=FILE.json`, checked against the ELF file that the same link wrote.

use serde_json::{Value, json};

use super::{LINK, assemble, firmware, read_json};

fn address(value: &Value) -> u64 {
    u64::from_str_radix(value.as_str().unwrap().strip_prefix("0x").unwrap(), 16).unwrap()
}

fn list<'v>(map: &'v Value, name: &str) -> &'v [Value] {
    map[name].as_array().unwrap()
}

#[track_caller]
fn named<'v>(map: &'v Value, name: &str, wanted: &str) -> &'v Value {
    list(map, name).iter().find(|entry| entry["name"] == wanted).unwrap()
}

fn entry<'v>(map: &'v Value, name: &str, index: &Value) -> &'v Value {
    &map[name][index.as_u64().unwrap() as usize]
}

#[test]
fn the_map_agrees_with_the_image() {
    let scratch = firmware();
    let elf = scratch.link(format!("{LINK} --report=map.json"));
    let map = read_json(&scratch, "map.json");
    assert_eq!(map["version"], 1);
    for section in elf.sections.iter().filter(|section| section.is_allocated()) {
        let output = named(&map, "outputs", &section.name);
        assert_eq!(
            (address(&output["address"]), &output["size"]),
            (section.address, &json!(section.size))
        );
    }
    let data = named(&map, "outputs", ".data");
    assert_eq!(address(&data["load_address"]), elf.section(".data").lma);
    assert_eq!(entry(&map, "regions", &data["load_region"])["name"], "FLASH");
    assert_eq!(named(&map, "regions", "FLASH")["used"], scratch.flash_bytes(&elf).len());
    for name in ["reset", "scale", "table", "buffer", "in_ram", "_ZN6Sensor4readEi"] {
        let symbol = named(&map, "symbols", name);
        assert_eq!(address(&symbol["address"]), elf.symbol(name).value & !1, "{name}");
        assert_eq!(symbol["size"], elf.symbol(name).size, "{name}");
    }
    let read = named(&map, "symbols", "_ZN6Sensor4readEi");
    assert_eq!(read["demangled"], "Sensor::read(int)");
    let file = entry(&map, "files", &read["file"]);
    assert_eq!((&file["archive"], &file["name"]), (&json!("libsensor.a"), &json!("sensor.o")));
    let unused = named(&map, "discarded", ".text.unused");
    assert_eq!((&unused["cause"], &unused["symbols"]), (&json!("unused"), &json!(["unused"])));
}

#[test]
fn every_byte_has_a_section_a_veneer_or_a_cause() {
    let scratch = firmware();
    let elf = scratch.link(format!("{LINK} --report=map.json"));
    let map = read_json(&scratch, "map.json");
    for (index, output) in list(&map, "outputs").iter().enumerate().take(3) {
        let parts = ["sections", "veneers", "padding"].iter().flat_map(|name| list(&map, name));
        let sizes =
            parts.filter(|part| part["output"] == index).map(|part| part["size"].as_u64().unwrap());
        assert_eq!(output["size"], sizes.sum::<u64>(), "{output}");
    }
    let veneer = named(&map, "veneers", "__in_ram_veneer");
    assert_eq!(address(&veneer["address"]), elf.symbol("__in_ram_veneer").value & !1);
    assert_eq!(
        (&veneer["target"], address(&veneer["target_address"])),
        (&json!("in_ram"), 0x2000_0000)
    );
    assert_eq!(address(&veneer["caller_address"]), (elf.symbol("main").value & !1) + 4);
    let details: Vec<_> = list(&map, "padding").iter().map(|gap| &gap["detail"]).collect();
    assert!(details.contains(&&json!("board.ld:5: . = ALIGN(16)")), "{details:?}");
    assert!(details.contains(&&json!(".data.counter in main.o is aligned to 4")), "{details:?}");
    assert!(map["rounds"].to_string().contains("1 veneer in 8 bytes after"), "{}", map["rounds"]);
}

#[test]
fn data_with_a_veneer_in_it_is_still_data() {
    let scratch = firmware();
    assemble(&scratch, "back.o", "function back, .ramfunc; bl tick; done back");
    scratch.link(format!("{LINK} back.o -u back --report=map.json"));
    let map = read_json(&scratch, "map.json");
    let output = entry(&map, "outputs", &named(&map, "veneers", "__tick_veneer")["output"]);
    assert_eq!((&output["name"], &output["contents"]), (&json!(".data"), &json!("data")));
}

#[test]
fn a_report_changes_neither_the_image_nor_from_run_to_run() {
    let scratch = firmware();
    let plain = scratch.link(LINK).data;
    let reports = || {
        let image = scratch.link(format!("{LINK} --report=map.json --report=map.html")).data;
        (image, scratch.read("map.json"), scratch.read("map.html"))
    };
    let first = reports();
    assert!(first.0 == plain && first == reports());
}

/// `version-1.json` is a map of [`firmware`] from the first release. It is never written again.
#[test]
fn a_stored_map_of_version_1_is_still_read() {
    let scratch = firmware();
    scratch.write("old.json", include_str!("version-1.json"));
    scratch.link(format!("{LINK} --report=new.json"));
    scratch.tenon("diff old.json new.json").succeeds().says("No section or symbol changed");
}
