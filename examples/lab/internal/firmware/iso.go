package firmware

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
)

const isoSector = 2048

// httpBoot fetches a CD into memory, and boots from that.
func (b *boot) httpBoot(ctx context.Context, o offer) (*System, error) {
	from, err := url.Parse(o.file)
	if err != nil || from.Scheme != "http" || !strings.HasSuffix(from.Path, ".iso") {
		return nil, fmt.Errorf("HTTP boot: %s is not the URL of a CD", o.file)
	}
	image, err := b.fetch(ctx, from)
	if err != nil {
		return nil, fmt.Errorf("HTTP boot: %w", err)
	}
	return b.fromISO(bytes.NewReader(image))
}

// runCD boots from the BMC's virtual drive, which fetches only the sectors that are asked for.
func (b *boot) runCD() (*System, error) {
	if b.noCD {
		return nil, errors.New("CD: it is not a boot device")
	}
	drive, err := b.CD()
	if err != nil {
		return nil, fmt.Errorf("CD: %w", err)
	}
	return b.fromISO(drive)
}

// fromISO boots a CD that has shim and GRUB in its EFI image.
func (b *boot) fromISO(cd io.ReaderAt) (*System, error) {
	read := func(name string) ([]byte, error) { return readISO(cd, name) }
	programs, err := read("/efi.img")
	if err != nil {
		return nil, fmt.Errorf("CD: %w", err)
	}
	if !b.uefi || !bytes.Contains(programs, []byte(Shim)) || !bytes.Contains(programs, []byte(GRUBForCD)) {
		return nil, errors.New("CD: it has no program for this firmware")
	}
	return (&grub{boot: b, read: read}).start("/boot/grub/grub.cfg")
}

// readISO returns a file of an ISO 9660 file system, by its Rock Ridge name.
func readISO(cd io.ReaderAt, name string) ([]byte, error) {
	const rootRecord, recordHead = 16*isoSector + 156, 34
	follow := func(record []byte) ([]byte, error) {
		content := make([]byte, min(binary.LittleEndian.Uint32(record[10:]), maxFile))
		_, err := cd.ReadAt(content, int64(binary.LittleEndian.Uint32(record[2:]))*isoSector)
		return content, err
	}
	record := make([]byte, recordHead)
	if _, err := cd.ReadAt(record, rootRecord); err != nil {
		return nil, err
	}
	for part := range strings.SplitSeq(strings.TrimPrefix(name, "/"), "/") {
		folder, err := follow(record)
		if err != nil {
			return nil, err
		}
		named := append([]byte{'N', 'M', byte(5 + len(part)), 1, 0}, part...)
		for record = nil; !bytes.Contains(record, named); folder = folder[len(record):] {
			if len(folder) == 0 || folder[0] < recordHead || int(folder[0]) > len(folder) {
				return nil, fmt.Errorf("it has no %s", name)
			}
			record = folder[:folder[0]]
		}
	}
	return follow(record)
}
