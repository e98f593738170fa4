//! What the folders of pictures stand for: parts, classes, or nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::catalogue::Folder;
use crate::import::names::{Role, archive_stem};

/// A path is read only this many folders deep. What lies deeper counts for the folder at that depth.
const DEEPEST: usize = 32;

/// Holds a folder's pictures, with those of all folders below it.
pub(super) struct Group {
    pub path: String,
    pub role: Option<Role>,
    /// Each of its folders, with its class if it is in one.
    pub folders: Vec<(u32, Option<String>)>,
}

#[derive(Default)]
struct Node<'a> {
    path: String,
    /// The folder of the pictures that lie right here.
    own: Vec<u32>,
    pictures: usize,
    children: BTreeMap<&'a str, Node<'a>>,
}

/// Sorts the loose pictures' folders into groups. Those that repeat others get a note instead.
pub(super) fn group(folders: &[Folder], notes: &mut Vec<String>) -> Vec<Group> {
    let mut sorted: Vec<_> = folders.iter().enumerate().filter(|(_, folder)| !folder.is_embedded).collect();
    sorted.sort_by_key(|(_, folder)| (folder.path.matches('/').count(), folder.path.len(), &folder.path));
    let mut root = Node::default();
    let mut seen = HashMap::new();
    let mut repeats = Vec::new();
    for (index, folder) in sorted {
        // torchvision keeps an archive beside its folder, and some of Kaggle's sets hold themselves again.
        let names = || folder.path.split('/').map(bare).filter(|name| !name.is_empty());
        let key = (names().next_back(), names().rev().skip(1).find_map(Role::of_words), folder.count, folder.checksum);
        if let Some(first) = seen.insert(key, &folder.path) {
            repeats.push((&folder.path, first));
            continue;
        }
        let mut node = &mut root;
        for name in folder.path.split('/').filter(|name| !name.is_empty()).take(DEEPEST) {
            node.pictures += folder.count;
            let path = if node.path.is_empty() { name.into() } else { format!("{}/{name}", node.path) };
            node = node.children.entry(name).or_insert_with(|| Node { path, ..Node::default() });
        }
        node.pictures += folder.count;
        node.own.push(index as u32);
    }
    notes.extend(repeats.first().map(|(path, first)| {
        format!(
            "Folders that repeat others were left out: {} in all, such as {path}, which repeats {first}.",
            repeats.len()
        )
    }));
    let mut groups = Vec::new();
    root.read(None, &mut groups);
    groups
}

/// Returns a folder's name, which for an archive lacks its ending.
fn bare(name: &str) -> &str {
    archive_stem(name).unwrap_or(name)
}

impl Node<'_> {
    /// Adds its pictures to the groups. Once it is within a part, it has that part's role.
    fn read(&self, role: Option<Role>, groups: &mut Vec<Group>) {
        let is_parts = role.is_none() && self.is_parts();
        let holds_set = role.is_none() && !is_parts && self.children.values().any(Node::holds_set);
        let unlabelled = |path: &str, role, folders: Vec<u32>| Group {
            path: path.into(),
            role,
            folders: folders.into_iter().map(|folder| (folder, None)).collect(),
        };
        groups.extend((!self.own.is_empty()).then(|| unlabelled(&self.path, role, self.own.clone())));
        // A part may have just one of the classes. It is known for one only by the other parts, so it waits as a class.
        let is_lone_class =
            role.is_some() && self.own.is_empty() && self.children.values().all(|child| child.children.is_empty());
        if is_parts || holds_set || self.children.len() == 1 && !is_lone_class {
            for (name, child) in &self.children {
                match Role::of_words(name).filter(|_| is_parts) {
                    Some(role) => child.read(Some(role), groups),
                    None if self.children.len() == 1 || child.holds_set() && !is_parts => child.read(role, groups),
                    None => groups.push(unlabelled(&child.path, None, child.folders())),
                }
            }
        } else if !self.children.is_empty() {
            let of_class = |(name, child): (&&str, &Node)| {
                child.folders().into_iter().map(|folder| (folder, Some(bare(name).to_owned()))).collect::<Vec<_>>()
            };
            groups.push(Group {
                path: self.path.clone(),
                role,
                folders: self.children.iter().flat_map(of_class).collect(),
            });
        }
    }

    /// Tells whether its folders are parts. A class may be called `train` or `test tube` too, but among many others.
    fn is_parts(&self) -> bool {
        let parts: Vec<_> =
            self.children.iter().filter_map(|(name, child)| Some((Role::of_words(name)?, child))).collect();
        let pictures: usize = parts.iter().map(|(_, child)| child.pictures).sum();
        let roles: BTreeSet<_> = parts.iter().map(|(role, _)| role).collect();
        self.children.len() > 1
            && (2 * parts.len() >= self.children.len() || 2 * pictures > self.pictures)
            && (roles.len() > 1 || parts.iter().any(|(_, child)| child.children.len() > 1))
    }

    /// Tells whether parts with classes lie here or below, beside which other folders hold only figures.
    fn holds_set(&self) -> bool {
        let has_classes = |(name, child): (&&str, &Node)| Role::of_words(name).is_some() && child.children.len() > 1;
        self.is_parts() && self.children.iter().any(has_classes) || self.children.values().any(Node::holds_set)
    }

    fn folders(&self) -> Vec<u32> {
        self.own.iter().copied().chain(self.children.values().flat_map(Node::folders)).collect()
    }
}
