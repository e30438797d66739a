package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// duration is the value of a flag that takes a length of time. Besides Go's units it takes d, for 24 hours.
type duration time.Duration

var days = regexp.MustCompile(`[0-9.]+d`)

func (d *duration) Set(text string) error {
	inHours := days.ReplaceAllStringFunc(text, func(match string) string {
		number, err := strconv.ParseFloat(strings.TrimSuffix(match, "d"), 64)
		if err != nil {
			return match // which ParseDuration refuses
		}
		return strconv.FormatFloat(24*number, 'f', -1, 64) + "h"
	})
	parsed, err := time.ParseDuration(inHours)
	if err != nil {
		return errors.New("write a number and its unit, such as 3d, 12h, 30m or 5s")
	}
	*d = duration(parsed)
	return nil
}

func (d *duration) String() string {
	if *d == 0 {
		return "0" // the help shows no default for this text
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }
