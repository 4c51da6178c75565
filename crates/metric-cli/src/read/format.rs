//! The file formats and their extensions.

use std::path::Path;

use anyhow::{Result, bail};
use clap::ValueEnum;

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[value(alias = "text", alias = "txt")]
    Lines,
    /// Delimited text, which may be split at spaces
    #[value(alias = "vec")]
    Table,
    Csv,
    Tsv,
    #[value(alias = "json", alias = "ndjson")]
    Jsonl,
    Xlsx,
    Parquet,
    Npy,
    Npz,
    Fvecs,
    Bvecs,
    Ivecs,
    Hex,
    Fps,
    Fasta,
    Fastq,
    /// A PHYLIP distance matrix
    Dist,
}

/// Formats that would be misread as lines: their extensions, their name, and what to save instead.
const UNSUPPORTED_FORMATS: [(&str, &str, &str); 14] = [
    ("phy phylip", "a PHYLIP alignment", "FASTA"),
    ("aln clw sto stk nex nexus maf msf", "an alignment", "FASTA"),
    ("gb gbk genbank gbff embl", "an annotated sequence file", "FASTA"),
    ("sam bam cram vcf bcf 2bit", "a file of mapped reads or variants", "FASTA or FASTQ"),
    ("sdf mol mol2 smi pdb fpb", "a file of molecules", "fingerprints in FPS"),
    ("geojson gpx kml kmz shp gpkg", "a map file", "CSV"),
    ("xml html htm pdf doc docx rtf", "a document", "CSV or plain text"),
    ("h5 hdf5 hdf nc mat", "an HDF5 or MATLAB file", ".npy"),
    ("pkl pickle pt pth safetensors", "a pickle or a file of tensors", ".npy"),
    ("arrow feather avro orc", "an Arrow, Avro or ORC file", "Parquet or CSV"),
    ("db sqlite sqlite3 duckdb rds rdata dta sav", "a database or a saved data frame", "CSV"),
    ("arff", "an ARFF file", "CSV"),
    ("mtx libsvm svm", "a sparse matrix", ".npy"),
    ("zip tar tgz bz2 xz zst 7z", "an archive", "a plain or a .gz file"),
];

/// The extension, in lower case, and before `.gz`.
fn get_extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".gz").trim_end_matches(".bgz");
    name.rsplit_once('.').map_or("", |(_, extension)| extension).into()
}

impl Format {
    /// The format that a file's extension names.
    pub fn from_path(path: &Path) -> Option<Self> {
        match &*get_extension(path) {
            "txt" | "text" | "lines" => None,
            "tab" => Some(Self::Tsv),
            "xls" | "xlsm" | "xlsb" | "ods" => Some(Self::Xlsx),
            "pq" => Some(Self::Parquet),
            "fa" | "fas" | "fna" | "faa" | "ffn" | "frn" => Some(Self::Fasta),
            "fq" => Some(Self::Fastq),
            other => Self::from_str(other, false).ok(),
        }
    }

    /// Fails if the extension is that of a well-known format that is not supported.
    pub(super) fn reject_unsupported(path: &Path) -> Result<()> {
        let extension = get_extension(path);
        for (extensions, name, alternative) in UNSUPPORTED_FORMATS {
            if extensions.split(' ').any(|unsupported| unsupported == extension) {
                bail!("{name} (.{extension}) is not supported; save it as {alternative}");
            }
        }
        Ok(())
    }

    /// Whether it holds numbers alone, with no columns to choose from.
    pub fn is_array(self) -> bool {
        matches!(self, Self::Npy | Self::Fvecs | Self::Bvecs | Self::Ivecs | Self::Dist)
    }
}
