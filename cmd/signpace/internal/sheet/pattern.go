package sheet

import (
	"errors"
	"strings"
)

// pattern is text in which {title} stands for a cell, and {{ and }} for braces.
type pattern []piece

// piece is literal text, or a placeholder with that text as its title.
type piece struct {
	text        string
	placeholder bool
	column      int // set by header.bind
}

func parsePattern(text string) (pattern, error) {
	var p pattern
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			p = append(p, piece{text: literal.String()})
			literal.Reset()
		}
	}
	for text != "" {
		switch {
		case strings.HasPrefix(text, "{{"), strings.HasPrefix(text, "}}"):
			literal.WriteByte(text[0])
			text = text[2:]
		case text[0] == '{' || text[0] == '}':
			title, rest, closed := strings.Cut(text[1:], "}")
			if text[0] == '}' || !closed || strings.Contains(title, "{") || fold(title) == "" {
				return nil, errors.New("braces must hold a column's title, as in {Staff no}; write {{ or }} for a brace itself")
			}
			flush()
			p, text = append(p, piece{text: title, placeholder: true}), rest
		default:
			literal.WriteByte(text[0])
			text = text[1:]
		}
	}
	flush()
	return p, nil
}

func (p pattern) titles() []string {
	var titles []string
	for _, piece := range p {
		if piece.placeholder {
			titles = append(titles, piece.text)
		}
	}
	return titles
}

// expand puts in each cell's text as it is, so braces in a cell stay braces.
func (p pattern) expand(cell func(column int) string) string {
	var text strings.Builder
	for _, piece := range p {
		if piece.placeholder {
			text.WriteString(cell(piece.column))
		} else {
			text.WriteString(piece.text)
		}
	}
	return text.String()
}
