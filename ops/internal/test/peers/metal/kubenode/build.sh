#!/bin/sh
# Builds OUT/node.img, vmlinuz and initrd.img: Debian 12 with containerd, kubeadm and every image that a cluster needs,
# for machines that can reach no registry. It needs root, mmdebstrap, micromamba and Go.
# The old release is installed. Both are in apt repositories on the disk, laid out as Kubernetes lays out its own.
set -eu
old=1.33.4 new=1.34.3
etcd=3.5.21 # what the old kubeadm asks for

here=$(dirname "$(readlink -f "$0")")
[ $# = 1 ] || { echo "usage: $0 OUT" >&2; exit 2; }
umask 022
mkdir -p "$1"
out=$(cd "$1" && pwd)
work=$(mktemp -d "${TMPDIR:-/var/tmp}/rackhand-kubenode.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
trap 'exit 130' INT TERM
root=$work/root

if [ ! -e "$out/debian.tar" ]; then
	packages=linux-image-cloud-amd64,systemd-sysv,udev,dbus,openssh-server,iproute2,procps,kmod,curl,busybox-static
	packages=$packages,containerd,runc,containernetworking-plugins,iptables,conntrack
	mmdebstrap --mode=root --variant=minbase --architectures=amd64 --include=$packages --format=tar \
		--essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
		--essential-hook='echo MODULES=list >"$1/etc/initramfs-tools/conf.d/small"' \
		--customize-hook='printf "virtio_pci\nvirtio_blk\n" >>"$1/etc/initramfs-tools/modules"' \
		--customize-hook='chroot "$1" update-initramfs -u' \
		bookworm "$work/debian.tar" "${MIRROR:-http://deb.debian.org/debian}"
	mv "$work/debian.tar" "$out"
fi
for version in $old $new; do "$here/fetch.sh" "$out" kubernetes $version; done
"$here/fetch.sh" "$out" etcd $etcd

mkdir "$root" "$work/layer"
tar -C "$root" -xf "$out/debian.tar"
cp -R "$here/files/." "$root"
mkdir -p "$root/images" "$root/opt/cni"
ln -s /usr/lib/cni "$root/opt/cni/bin"

# package VERSION PROGRAM adds a Debian package to that release's repository. It isn't compressed, as emulation is slow.
package() {
	repository=$root/srv/kubernetes/v${1%.*}/deb
	mkdir -p "$repository" "$work/package/DEBIAN" "$work/package/usr/bin"
	cp "$out/kubernetes-$1/$2" "$work/package/usr/bin"
	printf 'Package: %s\nVersion: %s-1.1\nArchitecture: amd64\nMaintainer: nobody\nDescription: %s\n' "$2" "$1" "$2" \
		>"$work/package/DEBIAN/control"
	dpkg-deb -Znone --build "$work/package" "$repository/$2.deb" >/dev/null
	{
		cat "$work/package/DEBIAN/control"
		echo "Filename: ./$2.deb"
		echo "Size: $(stat -c %s "$repository/$2.deb")"
		echo "SHA256: $(sha256sum <"$repository/$2.deb" | cut -d ' ' -f 1)"
		echo
	} >>"$repository/Packages"
	rm -r "$work/package"
}

# image COMMAND TAG... makes an image of what is in $work/layer, as "docker save" would write it, and empties that.
image() {
	command=$1
	shift
	mkdir "$work/image"
	tar -C "$work/layer" -cf "$work/image/layer.tar" .
	sum=$(sha256sum <"$work/image/layer.tar" | cut -d ' ' -f 1)
	cat >"$work/image/config.json" <<-END
		{"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:$sum"]},
		 "config": {"Cmd": ["$command"], "Env": ["PATH=/usr/local/bin:/bin"]}}
	END
	printf '[{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [%s]}]' \
		"$(printf '"%s",' "$@" | sed 's/,$//')" >"$work/image/manifest.json"
	tar -C "$work/image" -cf "$root/images/$sum.tar" config.json layer.tar manifest.json
	rm -r "$work/image" "${work:?}/layer"/*
}

for version in $old $new; do
	for program in kubeadm kubelet kubectl; do package $version $program; done
	for program in kube-apiserver kube-controller-manager kube-scheduler; do
		install -D -t "$work/layer/usr/local/bin" "$out/kubernetes-$version/$program"
		# conda-forge's programs use no library, and still ask for the loader.
		install -D -t "$work/layer/lib64" "$root/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"
		image $program "registry.k8s.io/$program:v$version"
	done
done
install -D -t "$work/layer/usr/local/bin" "$out/etcd-$etcd"/*
# The new kubeadm wants to find its own etcd's image even when it is told not to upgrade etcd, and never runs it.
image etcd "registry.k8s.io/etcd:$etcd-0" registry.k8s.io/etcd:3.6.5-0

# One image is both the tests' workload and "pause", under the tags that containerd and each kubeadm ask for.
install -D -t "$work/layer/bin" "$root/bin/busybox"
for program in sh sleep httpd; do ln -s busybox "$work/layer/bin/$program"; done
install "$here/pause" "$work/layer"
image /pause registry.example/busybox:1 $(printf 'registry.k8s.io/pause:%s ' 3.6 3.10 3.10.1)

rm -f "$root"/etc/ssh/ssh_host_* "$root/etc/hostname" "$root/var/lib/dbus/machine-id" "$root/etc/apt/sources.list"
: >"$root/etc/machine-id"
: >"$root/etc/resolv.conf"
echo "deb [trusted=yes] file:/srv/kubernetes/v${old%.*}/deb/ /" >"$root/etc/apt/sources.list.d/kubernetes.list"

# Loading the images here takes seconds, and in an emulated machine minutes. containerd ends with the namespaces.
unshare --mount --net --pid --fork sh -ec 'mount --bind "$0" "$0" && exec chroot "$0" sh -ec "$1"' "$root" "
	mount -t proc proc /proc
	mount -t tmpfs run /run
	dpkg -i /srv/kubernetes/v${old%.*}/deb/*.deb >/dev/null
	systemctl -q enable systemd-networkd systemd-network-generator long-slices
	systemctl -q mask apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service serial-getty@.service getty@.service
	containerd --log-level error &
	timeout 60 sh -c 'until ctr version >/dev/null 2>&1; do sleep 0.2; done'
	for archive in /images/*; do ctr -n k8s.io images import \$archive >/dev/null; done
	kill \$! && wait
	rm -r /images"

cp "$root"/boot/vmlinuz-* "$out/vmlinuz"
cp "$root"/boot/initrd.img-* "$out/initrd.img"
mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$work/node.img" 16G
mv "$work/node.img" "$out"
