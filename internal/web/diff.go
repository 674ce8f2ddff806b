package web

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// Limits on the rendered diff. The page links to the complete patch.
const (
	maxDiffFiles = 200
	maxDiffBytes = 400 << 10
	maxFileBytes = 100 << 10
	maxDiffLines = 4000
	maxLineBytes = 1000
)

type diff struct {
	Files          []diffFile
	Added, Deleted int
	// OmittedFileCount is the number of files beyond maxDiffFiles.
	OmittedFileCount int
}

type diffFile struct {
	Path string
	// Note describes a creation, deletion, rename or mode change. HiddenReason explains why Lines is empty.
	Note, HiddenReason string
	Added, Deleted     int
	Lines              []diffLine
}

type diffLine struct {
	// Kind is hunk, add, del or same.
	Kind                 string
	OldNumber, NewNumber int64
	Tokens               []token
}

// parseDiff parses patch one file at a time, so that the hunks of oversized and binary files are never parsed.
func parseDiff(patch string) (result diff) {
	const filePrefix = "diff --git "
	bytesLeft, linesLeft := maxDiffBytes, maxDiffLines
	for chunk := range strings.SplitSeq(strings.TrimPrefix(strings.TrimSuffix(patch, "\n"), filePrefix),
		"\n"+filePrefix) {
		if chunk == "" {
			continue
		}
		header, hunks, _ := strings.Cut(chunk, "\n@@ ")
		file := diffFile{Added: strings.Count(hunks, "\n+"), Deleted: strings.Count(hunks, "\n-")}
		result.Added, result.Deleted = result.Added+file.Added, result.Deleted+file.Deleted
		if len(result.Files) == maxDiffFiles {
			result.OmittedFileCount++
			continue
		}
		header, _, binary := strings.Cut(header, "\nGIT binary patch\n")
		lines := strings.Count(hunks, "\n")
		if binary {
			chunk, file.HiddenReason = header, "A binary file."
		} else if len(hunks) > min(maxFileBytes, bytesLeft) || lines > linesLeft {
			chunk, file.HiddenReason = header, "Too large to show here."
		} else {
			bytesLeft, linesLeft = bytesLeft-len(hunks), linesLeft-lines
		}
		if parsedFiles, _, err := gitdiff.Parse(strings.NewReader(filePrefix + chunk + "\n")); err == nil &&
			len(parsedFiles) == 1 {
			file.populate(parsedFiles[0])
		} else {
			file.Path, _, _ = strings.Cut(header, "\n")
			file.HiddenReason = "This part of the patch cannot be read."
		}
		file.Path, file.Note = escapeInvisibleRunes(file.Path), escapeInvisibleRunes(file.Note)
		result.Files = append(result.Files, file)
	}
	return result
}

func (f *diffFile) populate(parsedFile *gitdiff.File) {
	f.Path = cmp.Or(parsedFile.NewName, parsedFile.OldName)
	switch {
	case parsedFile.IsNew:
		f.Note = "new"
	case parsedFile.IsDelete:
		f.Note = "deleted"
	case parsedFile.IsRename:
		f.Note = "was " + parsedFile.OldName
	case parsedFile.NewMode != 0 && parsedFile.NewMode != parsedFile.OldMode:
		f.Note = fmt.Sprintf("mode %o", parsedFile.NewMode)
	}
	syntax := getSyntax(f.Path)
	for _, hunk := range parsedFile.TextFragments {
		f.Lines = append(f.Lines, diffLine{Kind: "hunk", Tokens: []token{{Text: escapeInvisibleRunes(hunk.Header())}}})
		oldNumber, newNumber := hunk.OldPosition, hunk.NewPosition
		for _, line := range hunk.Lines {
			row := diffLine{
				Kind: "same", OldNumber: oldNumber, NewNumber: newNumber,
				Tokens: highlightLine(syntax, formatDiffLine(line.Line)),
			}
			switch line.Op {
			case gitdiff.OpAdd:
				row.Kind, row.OldNumber, newNumber = "add", 0, newNumber+1
			case gitdiff.OpDelete:
				row.Kind, row.NewNumber, oldNumber = "del", 0, oldNumber+1
			default:
				oldNumber, newNumber = oldNumber+1, newNumber+1
			}
			f.Lines = append(f.Lines, row)
		}
	}
}

func formatDiffLine(line string) string {
	if line = strings.TrimRight(line, "\r\n"); len(line) > maxLineBytes {
		line = strings.ToValidUTF8(line[:maxLineBytes], "") + " …"
	}
	return escapeInvisibleRunes(line)
}
