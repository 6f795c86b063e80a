package lab

import (
	"errors"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/klauspost/compress/zstd"
)

const (
	sector    = 512
	mebibyte  = 1 << 20
	imageSize = 8 * mebibyte
)

// osImage is a compressed disk with a GPT and one root partition, which may go on a mirror.
// Every lab of a process shares it.
var osImage = sync.OnceValues(func() ([]byte, error) {
	file, err := os.CreateTemp("", "rackhand-lab-image-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	// Noise keeps the image from shrinking to nothing.
	noise := make([]byte, mebibyte/4)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it can't fail
	_, err = file.WriteAt(noise, 2*mebibyte)
	table := gpt.Table{
		LogicalSectorSize: sector, PhysicalSectorSize: sector, ProtectiveMBR: true,
		Partitions: []*gpt.Partition{{
			Index: 1, Name: "mirrorable-root", Type: gpt.LinuxFilesystem, Start: mebibyte / sector,
			End: (imageSize-mebibyte)/sector - 1,
		}},
	}
	if err := errors.Join(err, file.Truncate(imageSize), table.Write(file, imageSize)); err != nil {
		return nil, err
	}
	raw, err := os.ReadFile(file.Name())
	if err != nil {
		return nil, err
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(raw, nil), encoder.Close()
})
