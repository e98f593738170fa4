//! The well-known sets, and where their makers publish them.

/// A set that `data get` knows.
pub(super) struct PublishedSet<'a> {
    pub name: &'a str,
    /// Who made it, and under what terms if they state any.
    pub credit: &'a str,
    /// The URL of the folder with its files.
    pub home: &'a str,
    /// Each file's name, with the MD5 sum that is published for it.
    pub files: &'a [(&'a str, &'a str)],
    /// The numbers of its training images, its test images and its classes.
    pub counts: [usize; 3],
    /// The side that its pictures are scaled to, if they differ in size.
    pub size: Option<usize>,
    /// Its classes' names, where its files have none or only codes.
    pub class_names: &'a [&'a str],
}

const TORONTO: &str = "https://www.cs.toronto.edu/~kriz";
const KRIZHEVSKY: &str = "Alex Krizhevsky, Vinod Nair and Geoffrey Hinton";

pub(super) const ALL: [PublishedSet; 4] = [
    PublishedSet {
        name: "fashion-mnist",
        credit: "Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando, under the MIT licence",
        home: "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
        files: &[
            ("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
            ("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
            ("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
            ("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
        ],
        counts: [60_000, 10_000, 10],
        size: None,
        class_names: &[
            "T-shirt/top",
            "Trouser",
            "Pullover",
            "Dress",
            "Coat",
            "Sandal",
            "Shirt",
            "Sneaker",
            "Bag",
            "Ankle boot",
        ],
    },
    PublishedSet {
        name: "cifar-10",
        credit: KRIZHEVSKY,
        home: TORONTO,
        files: &[("cifar-10-binary.tar.gz", "c32a1d4ab5d03f1284b67883e8d87530")],
        counts: [50_000, 10_000, 10],
        size: None,
        class_names: &[],
    },
    PublishedSet {
        name: "cifar-100",
        credit: KRIZHEVSKY,
        home: TORONTO,
        files: &[("cifar-100-binary.tar.gz", "03b5dce01913d631647c71ecec9e9cb8")],
        counts: [50_000, 10_000, 100],
        size: None,
        class_names: &[],
    },
    PublishedSet {
        name: "imagenette",
        credit: "Jeremy Howard of fast.ai, from ImageNet's pictures and labels",
        home: "https://s3.amazonaws.com/fast-ai-imageclas",
        files: &[("imagenette2-160.tgz", "e793b78cc4c9e9a4ccc0c1155377a412")],
        counts: [9469, 3925, 10],
        // At its full 160 pixels it would not fit a browser.
        size: Some(128),
        class_names: &[
            "tench",
            "English springer",
            "cassette player",
            "chain saw",
            "church",
            "French horn",
            "garbage truck",
            "gas pump",
            "golf ball",
            "parachute",
        ],
    },
];

/// Finds a set however its name is spelt: `CIFAR10`, `cifar_10`, or just `fashion`.
pub(super) fn find(name: &str) -> Option<&'static PublishedSet<'static>> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '_'], "");
    let wanted = plain(name);
    ALL.iter().find(|set| [wanted.clone(), format!("{wanted}mnist")].contains(&plain(set.name)))
}

/// Lists the sets' names, for a message.
pub(super) fn names() -> String {
    ALL.map(|set| set.name).join(", ")
}
