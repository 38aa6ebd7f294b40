//! Processors, memory, disks and the machine's make.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::readings::Readings;

const DMI: &str = "bios_date bios_vendor bios_version board_asset_tag board_name board_serial \
    board_vendor board_version chassis_asset_tag chassis_serial chassis_vendor chassis_version \
    product_name product_serial product_uuid product_version";

pub(super) fn dmi<'a>(readings: &'a Readings, name: &str) -> &'a str {
    let value = readings.file(&format!("/sys/class/dmi/id/{name}"));
    value.unwrap_or("NA")
}

pub(super) fn facts(readings: &Readings) -> Json {
    let uptime = readings.file("/proc/uptime").unwrap_or_default();
    let mut facts = json!({
        "system_vendor": dmi(readings, "sys_vendor"),
        "uptime_seconds": uptime.split('.').next().and_then(number),
        "mounts": readings.lines("/proc/mounts").filter_map(|line| mount(line, readings))
            .collect::<Vec<_>>(),
        "devices": devices(readings),
    });
    for name in DMI.split(' ') {
        facts[name] = dmi(readings, name).into();
    }
    add_processors(&mut facts, readings);
    add_memory(&mut facts, readings);
    facts
}

fn number(text: &str) -> Option<u64> {
    text.trim().parse().ok()
}

fn add_processors(facts: &mut Json, readings: &Readings) {
    let entries = || {
        let lines = readings.lines("/proc/cpuinfo");
        lines.filter_map(|line| line.split_once(':').map(|(a, b)| (a.trim(), b.trim())))
    };
    let values = |wanted: &'static [&str]| {
        entries().filter_map(move |(name, value)| wanted.contains(&name).then_some(value))
    };
    let first = |wanted| values(wanted).next().and_then(number);
    let vcpus = values(&["processor"]).count() as u64;
    let sockets = values(&["physical id"]).collect::<BTreeSet<_>>().len() as u64;
    let cores = first(&["cpu cores"]).unwrap_or(1).max(1);
    let mask = readings.setting("/proc/self/status", "Cpus_allowed");
    let allowed = mask.map(|mask| {
        let digits = mask.chars().filter_map(|digit| digit.to_digit(16));
        digits.map(|bits| u64::from(bits.count_ones())).sum::<u64>()
    });
    facts["processor"] = values(&["processor", "vendor_id", "model name"]).collect();
    facts["processor_count"] = if sockets == 0 { vcpus } else { sockets }.into();
    facts["processor_cores"] = cores.into();
    facts["processor_threads_per_core"] = (first(&["siblings"]).unwrap_or(cores) / cores).into();
    facts["processor_vcpus"] = vcpus.into();
    facts["processor_nproc"] = allowed.unwrap_or(vcpus).min(vcpus).into();
    if let Some(flags) = values(&["flags"]).next() {
        facts["flags"] = flags.split(' ').collect();
    }
}

fn add_memory(facts: &mut Json, readings: &Readings) {
    let megabytes = |name: &str| {
        let value = readings.setting("/proc/meminfo", name);
        let kilobytes = value.and_then(|value| number(value.trim_end_matches("kB")));
        kilobytes.unwrap_or(0) / 1024
    };
    let (total, free) = (megabytes("MemTotal"), megabytes("MemFree"));
    let (swap, swap_free) = (megabytes("SwapTotal"), megabytes("SwapFree"));
    let reclaimable = free + megabytes("Buffers") + megabytes("Cached");
    facts["memtotal_mb"] = total.into();
    facts["memfree_mb"] = free.into();
    facts["swaptotal_mb"] = swap.into();
    facts["swapfree_mb"] = swap_free.into();
    facts["memory_mb"] = json!({
        "real": { "total": total, "free": free, "used": total.saturating_sub(free) },
        "nocache": { "free": reclaimable, "used": total.saturating_sub(reclaimable) },
        "swap": {
            "total": swap,
            "free": swap_free,
            "used": swap.saturating_sub(swap_free),
            "cached": megabytes("SwapCached"),
        },
    });
}

fn mount(line: &str, readings: &Readings) -> Option<Json> {
    let words: Vec<_> = line.split(' ').collect();
    let [device, folder, fstype, options, dump, passno] = words[..] else {
        return None;
    };
    if !(device.starts_with('/') || device.contains(":/")) || fstype == "none" {
        return None;
    }
    let folder = folder.replace("\\040", " ");
    let mut mount = json!({
        "mount": folder, "device": device, "fstype": fstype, "options": options,
        "dump": number(dump), "passno": number(passno),
        "uuid": uuid(device.rsplit('/').next()?, readings).unwrap_or("N/A"),
    });
    let space = readings.reply.text("space").lines().find_map(|line| {
        let figures = line.strip_suffix(&folder)?.strip_suffix(' ')?.split(' ');
        <[u64; 5]>::try_from(figures.map(number).collect::<Option<Vec<_>>>()?).ok()
    });
    if let Some([size, blocks, free_blocks, inodes, free_inodes]) = space {
        mount["block_size"] = size.into();
        mount["size_total"] = size.saturating_mul(blocks).into();
        mount["size_available"] = size.saturating_mul(free_blocks).into();
        for (unit, all, free) in [
            ("block", blocks, free_blocks),
            ("inode", inodes, free_inodes),
        ] {
            mount[format!("{unit}_total")] = all.into();
            mount[format!("{unit}_available")] = free.into();
            mount[format!("{unit}_used")] = all.saturating_sub(free).into();
        }
    }
    Some(mount)
}

fn uuid<'a>(device: &str, readings: &'a Readings) -> Option<&'a str> {
    readings.reply.text("uuids").lines().find_map(|line| {
        let (link, target) = line.split_once(" -> ")?;
        (target.rsplit('/').next()? == device).then_some(link.rsplit(' ').next()?)
    })
}

fn devices(readings: &Readings) -> Json {
    let value = |device: &str, name: &str| readings.file(&format!("/sys/block/{device}/{name}"));
    let mut devices = json!({});
    for path in readings.between("/sys/block/", "/size") {
        let sectors = value(path, "size").and_then(number).unwrap_or(0);
        let entry = match path.split_once('/') {
            Some((disk, partition)) => {
                let entry = &mut devices[disk]["partitions"][partition];
                entry["start"] = value(path, "start").into();
                entry["uuid"] = uuid(partition, readings).into();
                entry["sectorsize"] = 512.into();
                entry
            }
            None => {
                let entry = &mut devices[path];
                entry["model"] = value(path, "device/model").into();
                entry["vendor"] = value(path, "device/vendor").into();
                entry["removable"] = value(path, "removable").into();
                entry["rotational"] = value(path, "queue/rotational").into();
                entry["sectorsize"] = value(path, "queue/logical_block_size").into();
                if entry["partitions"].is_null() {
                    entry["partitions"] = json!({});
                }
                entry
            }
        };
        entry["sectors"] = sectors.into();
        entry["size"] = readable_size(sectors as f64 * 512.0).into();
    }
    devices
}

fn readable_size(mut size: f64) -> String {
    for unit in ["Bytes", "KB", "MB", "GB", "TB"] {
        if size < 1024.0 {
            return format!("{size:.2} {unit}");
        }
        size /= 1024.0;
    }
    format!("{size:.2} PB")
}

pub(super) fn loadavg(readings: &Readings) -> Json {
    let loads = readings
        .file("/proc/loadavg")
        .unwrap_or_default()
        .split(' ');
    let spans = ["1m", "5m", "15m"].into_iter().zip(loads);
    let loads: Json = spans
        .map(|(span, load)| (span, load.parse::<f64>().ok()))
        .collect();
    json!({ "loadavg": loads })
}
