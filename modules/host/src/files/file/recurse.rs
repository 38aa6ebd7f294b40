//! Finds everything that `recurse` reaches.

use std::collections::HashSet;
use std::path::Path;

use gatewright_api::{Host, Result};

use crate::files::disk::{FileKind, Stat, list, look_up, stat_all};

/// What is under `folder`, each file once. With `follow`, that includes what its links lead to.
pub(super) async fn below(folder: &Stat, follow: bool, host: &dyn Host) -> Result<Vec<Stat>> {
    let mut known = HashSet::from([(folder.device, folder.inode)]);
    let mut is_new = |file: &Stat| known.insert((file.device, file.inode));
    let mut all = Vec::new();
    let mut pending = vec![folder.path.clone()];
    while let Some(folder) = pending.pop() {
        let mut files = list(host, &folder, None, false).await?.complete(&folder)?;
        files.retain(&mut is_new);
        let links = files
            .iter()
            .filter(|file| follow && file.kind == FileKind::Link);
        let links: Vec<&Path> = links.map(|link| link.path.as_path()).collect();
        let real = look_up(host, "real", &links).await?;
        let real: Vec<&Path> = (real.values().map(AsRef::as_ref))
            .filter(|path: &&Path| path.is_absolute())
            .collect();
        for target in stat_all(host, &real, false).await?.into_values() {
            if is_new(&target) {
                pending.extend(target.is_folder().then(|| target.path.clone()));
                files.push(target);
            }
        }
        all.extend(files);
    }
    Ok(all)
}
